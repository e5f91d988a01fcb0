/*
 * What a function has done to its stack frame when it reaches an instruction. A depth is a distance
 * in bytes below the word above the stack pointer at the function's entry. A depth of 0 says that
 * it is not known.
 */
#pragma once

#include "arch/arch.h"
#include "arch/instruction.h"

enum {
    FRAME_REGISTERS = ARCH_FOLLOWED_GENERAL, /* the general registers that a stack walk restores */
    ENTRY_DEPTH = WORD,
};

/* The distance from a depth up to the canonical frame address (CFA). */
static inline int32_t depth_to_cfa(int32_t depth)
{
    return depth - ENTRY_DEPTH + convention.pushed_by_call;
}

struct frame_state {
    int32_t depths[REGISTER_COUNT]; /* of the places that the registers point to */
    struct frame_register {
        int32_t saved_at; /* the depth of the caller's value */
        int32_t changed;  /* 1 if it may no longer hold the caller's value */
    } registers[FRAME_REGISTERS];
};

static inline struct frame_state frame_state_at_entry(void)
{
    struct frame_state state = {0};

    state.depths[convention.stack_pointer] = ENTRY_DEPTH;
    return state;
}

/* Of the stack pointer. */
static inline int32_t frame_state_depth(const struct frame_state *state)
{
    return state->depths[convention.stack_pointer];
}

/* Whether all is as it was at the entry, as it must be at a return or a tail call. */
bool frame_state_is_clean(const struct frame_state *state);

/* Whether the function has made the frame that a compiler would before a call. */
bool frame_state_suits_a_call(const struct frame_state *state);

/* False if the instruction pops more than the function has pushed, or moves its return address. */
bool frame_state_step(struct frame_state *state, const struct instruction *instruction);

/* Keeps what holds on both of two paths that meet. False if no compiler would let them meet. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);

/* RULE_NONE if too little is known. */
uint64_t frame_state_rule(const struct frame_state *state);
