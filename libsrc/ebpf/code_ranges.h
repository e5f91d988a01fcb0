/* Tells BPF what code each address space has, and how to unwind it. */
#pragma once

#include "account/spaces.h"
#include "ebpf/maps.h"

/* TABLE_NODES, which all windows share. */
struct rule_store {
    int fd;
    uint32_t nodes;
    struct map
        top_nodes; /* a binary's id: the first of its nodes << 32 | the last, which is the top */
};

void rule_store_deinit(struct rule_store *store);

void rule_store_forget(struct rule_store *store, const struct binary *binary);

/* Does the slow part of code_ranges_update() ahead of it. */
void rule_store_add_image(struct rule_store *store, const struct process_image *image);

/* What TABLE_CODE says of one space that has not ended. */
struct published_code {
    uint32_t space;
    uint64_t image_version;
    uint64_t version_seen; /* BPF's, before the latest batch was taken */
    VEC(struct mapping) mappings;
};

struct code_ranges {
    struct spaces *spaces;
    struct tables *tables;
    struct rule_store *store;
    bool walks_nothing;
    VEC(struct published_code) published; /* in the order of their birth */
};

void code_ranges_deinit(struct code_ranges *ranges);

/* For a space that BPF has opened. */
void code_ranges_add(struct code_ranges *ranges, uint32_t space);

/* Before a batch is taken: that batch will have all the changes behind BPF's present versions. */
void code_ranges_note_versions(struct code_ranges *ranges);

/*
 * Gives each process a space, and each space its code. True if one may still be out of date. Where
 * a table is full, BPF copies stacks.
 */
bool code_ranges_update(struct code_ranges *ranges);
