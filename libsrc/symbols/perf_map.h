/* The names that a JIT lists in /tmp/perf-PID.map. All zeros, with a root and pid, is unread. */
#pragma once

#include <sys/types.h>

#include "symbols/symbol_table.h"

struct perf_map {
    int root_fd, pid;
    struct symbol_table table;
    off_t consumed;    /* the bytes that the table was made from */
    uint32_t checksum; /* of those bytes */
};

/*
 * Reads the lines added since the last call, or all of them if the file was rewritten. If it is
 * gone, the names stay.
 */
void perf_map_refresh(struct perf_map *map);
