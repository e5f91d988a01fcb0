/* A rule says how to get from a frame to its caller's. These are arm64's. */
#pragma once

#include <stdint.h>

/*
 * Says where the canonical frame address (CFA) is: the stack pointer that the caller had at its
 * call. The return address arrives in the link register, lr, and may be saved anywhere in the
 * frame. A frame record is a saved frame pointer, fp, with the saved lr above it.
 */
enum rule_kind {
    RULE_NONE, /* the code has no CFI: guess that fp points to a frame record */
    RULE_SP,   /* sp + offset */
    RULE_FP,
    RULE_SIGNAL, /* sp points to a siginfo and a ucontext */
    RULE_ROOT,   /* there is no caller */
    RULE_GO,     /* Go keeps a frame pointer, which may lead to another stack and is 0 at a root */
    RULE_OTHER,  /* the CFI says something that no rule can hold, so the walk ends */
    /*
     * The byte before a function, where no call ends. makecontext() and other makers of fibres give
     * a stack's first frame the start of a function as its return address, so this is a root.
     */
    RULE_BEFORE_FUNCTION,
};

/*
 * lr is saved `lr_slot` words below the CFA, and fp `fp_distance` words below that. A 0 says that
 * the register is unchanged. gcc saves both at the bottom of a frame, so a slot needs all the bits
 * of an offset.
 */
enum {
    RULE_WORDS_MAX = (1 << 26) - 1
};

static inline uint64_t rule_make(enum rule_kind kind, uint64_t offset, uint64_t lr_slot,
                                 int64_t fp_distance)
{
    return offset / 8 << 38 | lr_slot << 12 | (fp_distance & 0xff) << 4 | kind;
}

#define rule_kind(rule) ((rule)&0xf)
#define rule_offset(rule) (((rule) >> 38) * 8)
#define rule_lr_slot(rule) ((rule) >> 12 & RULE_WORDS_MAX)
#define rule_fp_distance(rule) ((int64_t)((rule) << 52) >> 56)

#define rule_with_larger_frame(rule, bytes) ((rule) + ((uint64_t)(bytes) / 8 << 38))

/* As at a function's first instruction and at its `ret`, where no call can be under way. */
#define rule_has_no_frame(rule) ((rule) == RULE_SP)

/* Pointer authentication puts a signature in the bits of a return address that no address uses. */
static inline uint64_t without_signature(uint64_t return_address)
{
#ifdef CODE_ADDRESS_MASK /* in BPF */
    return return_address & CODE_ADDRESS_MASK;
#else
    register uint64_t lr __asm__("x30") = return_address;

    __asm__("hint #7" : "+r"(lr)); /* xpaclri, which does nothing on a CPU that cannot sign */
    return lr;
#endif
}

/* A register is read from the stack only if a rule needs it: then `saved_at` is not 0. */
struct saved_register {
    uint64_t value, saved_at;
};

struct walk {
    uint64_t pc, sp;
    struct saved_register fp;
    uint64_t lr;          /* of use only in an interrupted frame, since every call overwrites it */
    uint64_t interrupted; /* 1 if pc is the next instruction, 0 if it is a return address */
    uint64_t guessed;     /* 1 if pc was found by RULE_NONE, and so may be any word of the stack */
    uint64_t sp_is_bound; /* 1 after a frame record, which does not tell how much lies above it */
};

/* The address whose rule applies: a call may be the last instruction of its function. */
#define walk_place(walk) ((walk)->pc - 1 + (walk)->interrupted)

enum walk_step {
    STEP_ON,    /* the walk is at the caller */
    STEP_ROOT,  /* the frame has no caller, so the stack is whole */
    STEP_STUCK, /* the caller cannot be found, so the stack is truncated */
};
