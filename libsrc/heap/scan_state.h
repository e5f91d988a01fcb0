/* What the files that implement scan.h share. */
#pragma once

#include "heap/dump/dump.h"
#include "heap/scan.h"
#include "heap/scanned_files.h"

#define UNTRACED UINT32_MAX

/* Blocks that are added up together: those of a known group, or untraced ones that are alike. */
struct block_group {
    uint32_t known_group; /* or UNTRACED */
    uint32_t type;        /* if untraced: as in a sample of the scan's own profile */
    uint64_t size;        /* if untraced */
    struct metrics metrics;
};

/* As struct profile_leak_link, with indexes into the scan's groups. */
struct group_link {
    uint32_t leader, group;
    struct amount amount;
};

struct holder_node {
    struct profile_holder holder; /* its name is 0 if it is that of a known group */
    uint32_t known_group;
};

struct scan {
    /* Until the analysis. */
    struct dump dump;
    module_list modules;
    VEC(text_id) thread_names; /* in the order of the dump's threads */
    struct scan_limits limits;
    bool spares_walkers; /* for the next try, as in struct dump */

    /* The answers. The profile has their texts, the types, the regions and the one scan. */
    struct profile *profile;
    VEC(struct block_group) groups;
    VEC(struct group_link) links;
    VEC(struct holder_node) holders;
    bool window_knows_all;
    bool untraced_is_inherited; /* by a child that exits, so that it is counted in the parent */
};
