/*
 * The selected stacks as views show them: frames are names, allocators are gone, and equal stacks
 * are one. Nothing here depends on the order of the profile's records.
 */
#pragma once

#include "views/model/selection.h"

enum frame_role {
    FRAME_FUNCTION,
    FRAME_GAP,     /* [lost], [truncated], [system] */
    FRAME_PROCESS, /* --by-process */
    FRAME_TYPE,    /* [100 x Cell]; comes before a size */
    FRAME_SIZE,    /* [3 x 200 B] */
};

/* Its text has been through text_safe(), and still needs escaping for markup. */
struct view_frame {
    const char *name;       /* in full; with --lines, "function file:line" */
    size_t function_length; /* how much of `name` is the function */
    const char *module;     /* a base name, or "" */
    enum frame_role role;
    bool recursive; /* STACKS_FOLD_RECURSION dropped repeats that begin here */
};

struct merged_stack {
    /* Read these through stack_frame(). */
    const uint32_t *calls;
    uint32_t call_count, leaves[2];

    uint32_t depth;
    struct metrics metrics;
};

enum stack_set_flags {
    /* The allocator's caller comes first. Types and sizes come before it, without their counts. */
    STACKS_INVERTED = 1,
    STACKS_ANY_METRIC = 2, /* keep the stacks whose chosen metric is 0 */
    STACKS_FOLD_RECURSION = 4,
    STACKS_NO_SEMICOLONS = 8,   /* in names */
    STACKS_KERNEL_MODULES = 16, /* a frame in a loadable module is "name [module]" */
    STACKS_JUDGE_OWN = 32,      /* for a view in which the user can switch --own */
    STACKS_CALL_PLACES = 64,    /* with `lines`, a nameless function has the call as its place */
};

/* In `stack_of`, for a stack that is not in the set. */
#define NO_STACK UINT32_MAX

struct stack_set {
    const struct selection *selection;
    unsigned flags;
    VEC(struct view_frame) frames;
    struct map own_frames; /* with STACKS_JUDGE_OWN: the frames that --own would show, as keys */
    VEC(struct merged_stack) stacks; /* sorted: those that begin alike are together */
    /* For each of the profile's stacks, an index into `stacks`. NULL with --sizes or --types. */
    uint32_t *stack_of;

    struct pool names;
    struct map frame_of_name;
    VEC(uint32_t) calls;
};

/* Follows the options that say what a stack is made of. */
struct stack_set *stack_set_create(const struct selection *selection, unsigned flags);
void stack_set_destroy(struct stack_set *set);
void stack_set_destroy_pointer(struct stack_set **set);
#define AUTO_STACK_SET CLEANUP(stack_set_destroy_pointer)

/* The least weight that is `percent` of the whole, and never 0. */
int64_t least_weight(int64_t whole, double percent);

/*
 * Sums what is below the threshold into a leaf [others] under each frame that stays. The set must
 * not be inverted, and is no longer sorted afterwards.
 */
void stack_set_prune(struct stack_set *set, double percent);

/* An index into the set's frames. Level 0 is the root. */
static inline uint32_t stack_frame(const struct stack_set *set, const struct merged_stack *stack,
                                   uint32_t level)
{
    uint32_t leaf_count = stack->depth - stack->call_count;

    if (set->flags & STACKS_INVERTED)
        return level < leaf_count ? stack->leaves[level] : stack->calls[level - leaf_count];
    return level < stack->call_count ? stack->calls[level]
                                     : stack->leaves[level - stack->call_count];
}
