/* The kernel's own record of forks, execs and mapped code, which misses no short life. */
#pragma once

#include "base/error.h"
#include "process/procfs.h"

struct change {
    enum {
        CHANGE_FORK,
        CHANGE_EXEC,
        CHANGE_CODE,
        CHANGE_LOST, /* some were dropped */
    } what;
    uint64_t time;
    pid_t pid, parent;
    char *text;           /* the program's name or the region's path; owned */
    struct region region; /* its path is `text` */
};

typedef VEC(struct change) change_list;

struct sideband_buffer {
    int fd;
    struct perf_event_mmap_page *page;
};

struct sideband {
    VEC(struct sideband_buffer) buffers; /* one for each CPU */
    size_t size;
};

int sideband_init(struct sideband *sideband, struct error *err);
void sideband_deinit(struct sideband *sideband);

/* Adds what has come, from any process, in no order. */
void sideband_drain(struct sideband *sideband, change_list *changes);
