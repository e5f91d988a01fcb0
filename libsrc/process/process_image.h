/* An image: the code of one address space, now and as it was: stacks reach us after the fact. */
#pragma once

#include "process/binaries.h"

struct mapping {
    uint64_t start, end, offset;
    struct binary *binary; /* NULL if no file backs it */
    uint64_t bias;         /* an address minus the ELF file's number for it */
    bool is_gap;           /* a page where a walk has looked, and found no code */
    uint64_t since, until;
};

struct process_image {
    pid_t pid, inner_pid; /* the second as the process sees it */
    char name[16];
    int root_fd; /* the library's */
    uint64_t since;
    struct binary *program;
    VEC(struct mapping) mappings; /* in order of address */
    VEC(struct mapping) retired;
    uint64_t version; /* changes with `mappings`, and differs between images */
    size_t gaps;
    struct process_image *previous; /* with the same pid */
};

/* With the code of `parent`, if that is not NULL. */
struct process_image *process_image_create(pid_t pid, uint64_t since,
                                           const struct process_image *parent);
void process_image_destroy(struct process_image *image);

void process_image_add_region(struct process_image *image, const struct region *region,
                              struct binary *binary, uint64_t time);

/* Retires the mappings that none of the regions overlaps. Both are in order of address. */
void process_image_keep_only(struct process_image *image, const struct region *regions,
                             size_t count, uint64_t time);

bool image_has_library(struct binary_cache *binaries, const struct process_image *image);
bool program_has_allocator(struct binary_cache *binaries, const struct process_image *image);

/* So that BPF does not ask about the place again. */
void process_image_add_gap(struct process_image *image, uint64_t address);

/* NULL if there was no code there. */
const struct mapping *process_image_find(const struct process_image *image, uint64_t address,
                                         uint64_t time);
