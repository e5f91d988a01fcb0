/* What is known of the contents of a register: some origin + offset + step * an unknown number. */
#pragma once

#include "types/type.h"

enum origin {
    FROM_ZERO,   /* a number, or a fixed address */
    FROM_BLOCK,  /* the block that was just allocated */
    FROM_FRAME,  /* the frame's canonical address */
    FROM_OBJECT, /* an object of `type` */
};

/* Arithmetic wraps, so a negative offset is a large one. */
struct value {
    enum origin origin;
    uint64_t offset, step;
    uint64_t unknown; /* which number it is, so that x + 2x is 3x */
    struct type type;
};

static inline struct value value_constant(uint64_t number)
{
    return (struct value){.offset = number};
}

static inline struct value value_unknown(uint64_t which)
{
    return (struct value){.step = 1, .unknown = which};
}

static inline bool value_is_exact(struct value value, enum origin origin)
{
    return value.origin == origin && !value.step;
}

/* `fresh` names the result's unknown, if it needs a new one. */
struct value value_add(struct value a, struct value b, uint64_t fresh);
struct value value_multiply(struct value value, uint64_t factor, uint64_t fresh);
