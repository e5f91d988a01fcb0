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
