/* What the placing of probes needs to know of machine code. Each CPU has one file behind this. */
#pragma once

#include "elf/module.h"

enum {
    LONGEST_INSTRUCTION = 15,
    REGISTER_ARGUMENTS = 6
};

enum control {
    CONTROL_NEXT,
    CONTROL_PADDING, /* does nothing */
    CONTROL_CALL,
    CONTROL_BRANCH, /* to its target or to the next instruction */
    CONTROL_JUMP,
    CONTROL_RETURN,
    CONTROL_TRAP,
};

struct instruction {
    uint64_t address;
    uint8_t length;
    enum control control;
    uint64_t target; /* of a direct call, branch or jump; else 0 */
    uint64_t slot;   /* the fixed address of its memory operand, or 0 */
    bool emulated;   /* the kernel need not single-step it after a probe's hit */
    /* It stores nothing, and changes at most the flags and one register that a call may change. */
    bool harmless;
    /* If harmless: the argument register (from 1) that it changes, and the one copied there. */
    uint8_t changes, copies;
};

struct jump_table {
    uint64_t address;
    size_t count;  /* at most; SIZE_MAX if the code does not tell */
    bool relative; /* 32-bit distances from the table, in place of addresses */
};

enum relocation_kind {
    RELOCATION_OTHER,
    RELOCATION_LINK,     /* a slot of the GOT: it holds its symbol for good */
    RELOCATION_SYMBOL,   /* a variable that starts as its symbol */
    RELOCATION_RELATIVE, /* it starts as its addend */
    RELOCATION_IFUNC,    /* it holds what the function at its addend returns */
};

struct decoder;

/* NULL if the module is for another CPU. */
struct decoder *decoder_create(const struct module *module);
void decoder_destroy(struct decoder *decoder);

bool decoder_decode(struct decoder *decoder, uint64_t address, struct instruction *decoded);

/* The table that an indirect jump seems to use. `start` is that of its function. */
bool decoder_find_table(struct decoder *decoder, uint64_t start, uint64_t jump,
                        struct jump_table *table);

enum relocation_kind cpu_relocation_kind(uint32_t type);
