/* A rule says how to get from a frame to its caller's. These are x86-64's. */
#pragma once

#include <stdint.h>

/*
 * Says where the canonical frame address (CFA) is: the stack pointer that the caller had before its
 * call. The return address lies just below it.
 */
enum rule_kind {
    RULE_NONE, /* the code has no CFI: guess that bp is a frame pointer */
    RULE_SP,   /* sp + offset */
    RULE_BP,
    RULE_BX,
    RULE_AT_BP,  /* *(bp + offset), in a function that realigns the stack; bp is saved at *bp */
    RULE_AT_SP,  /* *(sp + offset) + 8, in hand-written code */
    RULE_PLT,    /* sp + 8, and 8 more once the entry has pushed its number */
    RULE_SIGNAL, /* sp points to a ucontext */
    RULE_ROOT,   /* there is no caller */
    RULE_GO,     /* Go keeps a frame pointer, which may lead to another stack and is 0 at a root */
    RULE_OTHER,  /* the CFI says something that no rule can hold, so the walk ends */
    /*
     * The byte before a function, where no call ends. makecontext() and other makers of fibres give
     * a stack's first frame the start of a function as its return address, so this is a root.
     */
    RULE_BEFORE_FUNCTION,
};

/* A register is saved `slot` words below the CFA; slot 0 says that it is unchanged. */
enum {
    RULE_SLOT_MAX = 0x3fff
};

static inline uint64_t rule_make(enum rule_kind kind, int32_t offset, uint64_t bp_slot,
                                 uint64_t bx_slot)
{
    return (uint64_t)(uint32_t)offset << 32 | bx_slot << 18 | bp_slot << 4 | kind;
}

#define rule_kind(rule) ((rule)&0xf)
#define rule_offset(rule) ((int64_t)(rule) >> 32)
#define rule_bp_slot(rule) ((rule) >> 4 & RULE_SLOT_MAX)
#define rule_bx_slot(rule) ((rule) >> 18 & RULE_SLOT_MAX)

#define rule_with_larger_frame(rule, bytes) ((rule) + ((uint64_t)(bytes) << 32))

/* As at a function's first instruction and at its `ret`, where no call can be under way. */
#define rule_has_no_frame(rule) (rule_kind(rule) == RULE_SP && rule_offset(rule) == 8)

#define without_signature(return_address) (return_address)

/* A register is read from the stack only if a rule needs it: then `saved_at` is not 0. */
struct saved_register {
    uint64_t value, saved_at;
};

struct walk {
    uint64_t pc, sp;
    struct saved_register bp, bx;
    uint64_t interrupted; /* 1 if pc is the next instruction, 0 if it is a return address */
    uint64_t guessed;     /* 1 if pc was found by RULE_NONE, and so may be any word of the stack */
};

/* The address whose rule applies: a call may be the last instruction of its function. */
#define walk_place(walk) ((walk)->pc - 1 + (walk)->interrupted)

enum walk_step {
    STEP_ON,    /* the walk is at the caller */
    STEP_ROOT,  /* the frame has no caller, so the stack is whole */
    STEP_STUCK, /* the caller cannot be found, so the stack is truncated */
};
