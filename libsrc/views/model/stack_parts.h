/* What the files that build a stack_set share. */
#pragma once

#include "views/model/stack_set.h"

/* The frame with this role and text, added if it is new. `place` follows the function's name. */
uint32_t stack_set_frame(struct stack_set *set, enum frame_role role, const char *function,
                         const char *place, const char *module);

/* Whether the sample adds anything that the set is to show. */
bool stack_set_wants(const struct stack_set *set, const struct profile_sample *sample);

/* Splits each stack by type or size. */
void stack_set_add_leaves(struct stack_set *set);

/* One of the profile's stacks, as a run of the set's `calls`. */
struct path {
    uint64_t key; /* the sort's own */
    size_t first;
    uint32_t depth, stack;
    bool repeats; /* once sorted: it equals the one before it */
};

void sort_paths(const struct stack_set *set, struct path *paths, size_t count);

struct frame_run {
    uint32_t first, count;
};

/* The frames that stand for the profile's records, numbered in the order of their names. */
struct frame_index {
    struct frame_run *locations; /* into `runs`, innermost first */
    VEC(uint32_t) runs;
    uint32_t *processes;
    uint32_t gaps[ROOT_LOST + 1];
};

/* `wanted` has an entry for each of the profile's stacks. */
void frame_index_init(struct frame_index *index, struct stack_set *set, const bool *wanted);
void frame_index_deinit(struct frame_index *index);
