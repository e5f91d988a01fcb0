/*
 * One model of an instruction for every CPU, reduced to what following control flow and pointers
 * needs. Each CPU's folder has a decoder.c, which alone knows that CPU's instructions and
 * registers.
 *
 * An instruction that does more than the model can say, as arm64's stp does, is decoded as several
 * parts. They seem to be one byte apart, at addresses where no real instruction can begin. And a
 * fixed run of instructions, as in arm64's PLT, may be decoded as one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "arch/x86_64/instruction_set.h"
#elif defined(__aarch64__)
#include "arch/aarch64/instruction_set.h"
#endif

/* Registers have their DWARF numbers. */
enum {
    NO_REGISTER = -1,
    WORD = 8,
};

struct calling_convention {
    int result, stack_pointer, frame_pointer;
    int arguments[REGISTER_ARGUMENTS];
    uint32_t preserved;                  /* across calls, a bit for each register */
    int pushed_by_call, stack_alignment; /* in bytes */
};

extern const struct calling_convention convention;

/* A constant is an operand with neither register. PC-relative addresses are made constants. */
struct operand {
    bool in_memory; /* at base + index * scale + offset; otherwise that sum is the value */
    int base, index;
    int64_t scale, offset;
    unsigned size;     /* in bytes */
    bool opaque;       /* a register or an address space that the model leaves out */
    bool extends_sign; /* of what it loads, or else of its index; told only for compact switches */
};

/* From OP_BRANCH on they change the flow of control, and from OP_RETURN on they end it. */
enum operation {
    OP_OTHER, /* puts something unknown into `target`, if that has a size */
    OP_NOP,
    OP_MOVE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY, /* target = source * second */
    OP_CHOOSE,   /* target = either source or `second`, which is the target if it has no size */
    OP_PUSH,
    OP_POP,
    OP_LEAVE,   /* moves the frame pointer to the stack pointer, and pops it */
    OP_TEST,    /* compares `source` with zero */
    OP_COMPARE, /* compares `source` with `second` */
    OP_BRANCH,  /* to `source`, or on to the next instruction */
    OP_BRANCH_IF_ZERO,
    OP_BRANCH_UNLESS_ZERO,
    OP_JUMP,
    OP_CALL,
    OP_RETURN,
    OP_TRAP,
};

struct instruction {
    uint64_t address, next;
    enum operation operation;
    struct operand target, source, second;
    uint64_t destination; /* of a direct branch, jump or call; otherwise 0 */
    uint64_t slot;        /* the PC-relative address that it accesses or takes; otherwise 0 */
    uint32_t clobbers;    /* the registers that it changes besides `target`, a bit for each */
    bool keeps_flags;
    bool emulated; /* by the kernel after a uprobe's hit, which saves a single step */
    bool refused;  /* by the kernel as the place of a uprobe */
    bool harmless; /* it changes at most the flags and one register that calls need not preserve */
};

struct decoder;

struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

/*
 * False if there is no instruction at `address`. The bytes are those from there, or from the
 * multiple of INSTRUCTION_ALIGNMENT below it.
 */
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *instruction);

/* A quick test, without decoding, for the filler that linkers put between functions. */
bool bytes_are_padding(const uint8_t *bytes, size_t size);

/*
 * A quick search, without decoding, for a direct call of `target` or a jump to it, in bytes that
 * are loaded at `address`. Gives an offset within that instruction, or `size` if there is none.
 */
size_t bytes_find_reference(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target);

/* The lengths that a call of a fixed address or slot can have, longest first, and then a 0. */
extern const uint8_t fixed_call_lengths[];

static inline bool operand_is_fixed(const struct operand *operand)
{
    return !operand->opaque && operand->base == NO_REGISTER && operand->index == NO_REGISTER;
}

/* NO_REGISTER unless the operand is just one register, or a part of one. */
static inline int operand_register(const struct operand *operand)
{
    return operand->in_memory || operand->index != NO_REGISTER || operand->offset || !operand->size
               ? NO_REGISTER
               : operand->base;
}
