/* Tells BPF what code a space has, and how to unwind it. */
#pragma once

#include "process/process_image.h"

/* TABLE_NODES, which all windows share. */
struct rule_store {
    int fd;
    uint32_t nodes;
};

/* What TABLE_CODE says of one space. */
struct published_code {
    uint64_t version;
    VEC(struct mapping) mappings;
};

/* Does the slow part of code_publish() ahead of it. */
void code_store_rules(struct rule_store *store, const struct process_image *image);

/*
 * Brings the space's ranges in line with the image, or removes them if that is NULL. True if a
 * range went or changed, so that cached rules may be wrong. Where a table is full, BPF copies
 * stacks.
 */
bool code_publish(struct published_code *published, const struct process_image *image,
                  uint32_t space, int code_fd, struct rule_store *store);
