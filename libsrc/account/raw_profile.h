/* A raw profile: a tally as a profile, with all its amounts and addresses, but no names yet. */
#pragma once

#include "account/tally.h"
#include "symbols/symbolizer.h"

/* Of a stack that begins in the kernel. */
struct kernel_part {
    uint32_t stack, depth;
    uint64_t call_site; /* of the allocator, if its tracepoint tells */
};

struct kernel_name {
    uint32_t location;
    char *text;
};

/* A file that a process had mapped as code, whether or not a stack has a frame in it. */
struct mapped_file {
    struct profile_module module; /* where it was first seen */
    uint64_t bias;
    struct name_source source;
    struct map entry_points; /* a copy of those in struct module_sites */
    bool is_glibc_loader;
};

/* It refers to no account, so that it can be named without the lock, and on any thread. */
struct raw_profile {
    struct profile *profile;
    VEC(struct name_source) sources; /* one for each of its modules */
    VEC(struct mapped_file) files;   /* none in memleak's mode, or for the kernel */
    VEC(struct kernel_part) kernel_parts;
    VEC(struct kernel_name) kernel_names;
    struct map samples;   /* totals_key() of a stored stack and a size: the index of their sample */
    struct map processes; /* a space: the index of its process */
};

/* Uses the tally up. If that ends a period, the account begins the next. */
void raw_profile_init(struct raw_profile *raw, struct account *account, struct tally *tally);
void raw_profile_deinit(struct raw_profile *raw);
