/*
 * A stopped process's mappings, and those of its pages that it has written to. Only these are ever
 * read: any other page holds no pointer, and reading it would make it resident.
 */
#pragma once

#include <stdbool.h>

#include "base/vec.h"
#include "heap/scan_limits.h"

enum vma_kind {
    VMA_ANONYMOUS,
    VMA_MAIN_STACK,
    VMA_FILE,
    VMA_SHARED_MEMORY,
    VMA_DEVICE,   /* and the kernel's own pages, as the vDSO. Never read. */
    VMA_MEMSCOPE, /* the rings and the state of the preloaded library. Never read. */
};

/* A line of /proc/PID/maps, with the sizes that smaps gives. */
struct vma {
    uint64_t start, end, offset;
    uint64_t device, inode;
    char *path; /* "" if there is none */
    enum vma_kind kind;
    bool writable, executable, shared;
    uint64_t resident, anonymous, swapped, hugetlb;
};

/* Neighbouring pages of one mapping that are in the same state. */
struct page_run {
    uint64_t start, end;
    bool resident;  /* counted in the resident size: not swapped out, and not the zero page */
    bool swapped;   /* in swap */
    bool exclusive; /* no other process maps them */
};

struct address_space {
    pid_t tid; /* of any live thread */
    int memory_fd;
    uint64_t page_size;
    VEC(struct vma) vmas;
    VEC(struct page_run) runs;

    /* Reads within a run. What cannot be read becomes zeros, or fails if the process has gone. */
    int (*read)(const struct address_space *space, const struct page_run *run, uint64_t address,
                void *buffer, size_t size);
};

/* Reads the mappings, which needs no pause. Deinit it even on failure. */
int address_space_init(struct address_space *space, pid_t tid, struct error *err);
void address_space_deinit(struct address_space *space);

/* Adds the sizes to the mappings, reading them again, and finds the pages. */
int address_space_find_pages(struct address_space *space, struct scan_limits *limits,
                             struct error *err);

struct presence {
    uint64_t resident, swapped;
};

/* Of the written pages in a range. `cursor` makes calls in rising order quick; it starts at 0. */
struct presence address_space_presence(const struct address_space *space, uint64_t start,
                                       uint64_t end, size_t *cursor);

/* Whether private anonymous mappings cover the range without a gap. */
bool address_space_is_anonymous(const struct address_space *space, uint64_t start, uint64_t end);
