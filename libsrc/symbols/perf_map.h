/* The names that a JIT lists in /tmp/perf-PID.map. All zeros, with a root and pid, is unread. */
#pragma once

#include <sys/types.h>

#include "symbols/symbol_table.h"

struct perf_map {
    int root_fd, pid;
    struct symbol_table table;
    dev_t device;
    ino_t inode;
    off_t consumed;
};

/* Reads the lines added since the last call. If the file is gone, the names stay. */
void perf_map_refresh(struct perf_map *map);
