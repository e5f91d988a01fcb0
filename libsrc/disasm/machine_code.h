/* Reads a module's machine code, by the ELF file's own addresses. Nothing in it is trusted. */
#pragma once

#include "arch/instruction.h"
#include "base/map.h"
#include "disasm/extents.h"
#include "elf/relocations.h"

struct code {
    const struct module *module;
    struct decoder *decoder;
    size_t budget;    /* instructions left to decode, so that a hostile file cannot hold us long */
    struct map pages; /* a page's number in the file to its bytes */

    struct extents extents; /* empty, unless the owner calls extents_init() on it */
    struct map swept;       /* the start of an extent to the answer of code_sweep() */
    struct map boundaries;  /* where instructions begin, in the extents that were swept */

    /* For disasm/plt.h, which reads them at the first need. */
    struct relocations relocations;
    struct map ifuncs; /* a resolver's address to its name */
    bool read_ifuncs;
};

/* False if the module is for another CPU: then nothing decodes, and there is nothing to free. */
bool code_init(struct code *code, const struct module *module, size_t budget);
void code_deinit(struct code *code);

/* False if the address is not executable or holds no instruction, or if the budget is spent. */
bool code_decode(struct code *code, uint64_t address, struct instruction *decoded);

/* The same, but passes over the landing pad (endbr64) that a function or PLT entry may have. */
bool code_decode_entry(struct code *code, uint64_t address, struct instruction *decoded);

/*
 * arm64 calls through a slot in three instructions, which the compiler may spread out. If they lead
 * up to this call or jump through a register, it is made one through that slot.
 */
void code_trace_slot(struct code *code, struct instruction *transfer);

/* The direct call, or the call through a fixed slot, that returns to an address. */
bool code_decode_call(struct code *code, uint64_t return_address, struct instruction *call);

/* Whether the code just before a return address calls `function`. It is quick: it decodes nothing.
 */
bool code_calls_directly(struct code *code, uint64_t return_address, uint64_t function);

/* A linear sweep. Whether the extent is all instructions, from its start to its very end. */
bool code_sweep(struct code *code, const struct extent *extent);

/* Whether decoding from the start of the function around `address` leads to it. */
bool code_is_boundary(struct code *code, uint64_t address);
