/* Machine code, reduced to what following a pointer needs. One file for each CPU implements it. */
#pragma once

#include "elf/module.h"

/* Registers have their DWARF numbers. */
enum {
    REGISTER_COUNT = 16,
    NO_REGISTER = -1,
    ARGUMENT_COUNT = 6,
    WORD = 8,
};

struct calling_convention {
    int result, stack_pointer, frame_pointer;
    int arguments[ARGUMENT_COUNT];
    uint32_t preserved; /* across calls, a bit for each register */
};

extern const struct calling_convention convention;

/* A constant is an operand with neither register. */
struct operand {
    bool in_memory; /* at base + index * scale + offset; otherwise that sum is the value */
    int base, index;
    int64_t scale, offset;
    unsigned size; /* in bytes */
    bool opaque;   /* a register or an address space that is not followed */
};

/* Those that change the flow of control come last, and the very last end it. */
enum operation {
    OP_OTHER, /* puts something unknown into `target`, if it has a size */
    OP_MOVE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY, /* target = source * factor */
    OP_CHOOSE,   /* target = target or source */
    OP_PUSH,
    OP_POP,
    OP_TEST, /* compares `source` with zero */
    OP_BRANCH,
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
    struct operand target, source; /* a branch or call goes to `source` */
    struct operand factor;
    uint32_t clobbers; /* other registers that it changes */
    bool keeps_flags;
};

struct disassembler;

/* NULL if the module is for another CPU. */
struct disassembler *disassembler_create(const struct module *module);
void disassembler_destroy(struct disassembler *decoder);

bool disassembler_read(struct disassembler *decoder, uint64_t address,
                       struct instruction *instruction);

/* The direct call, or the call through a fixed slot, that returns to an address. */
bool disassembler_read_call(struct disassembler *decoder, uint64_t return_address,
                            struct instruction *call);

static inline bool operand_is_fixed(const struct operand *operand)
{
    return !operand->opaque && operand->base == NO_REGISTER && operand->index == NO_REGISTER;
}
