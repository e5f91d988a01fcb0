/* perf's side-band records of forks, execs and mapped code, which miss no short-lived process. */
#pragma once

#include "base/error.h"
#include "process/change.h"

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
