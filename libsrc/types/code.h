/* One module's machine code, and what its calls lead to. */
#pragma once

#include "base/pool.h"
#include "elf/relocations.h"
#include "symbols/image.h"
#include "types/definitions.h"
#include "types/instruction.h"

struct callee {
    const char *name;   /* demangled, without parameters; "" if unknown */
    Dwarf_Die function; /* all zeros if it has no DWARF here, or shares its code with others */
    bool is_clone;      /* so its parameters may not be the declared ones */
};

struct code {
    struct image *image;
    struct debug_info *info;      /* may be NULL */
    struct disassembler *decoder; /* may be NULL */
    Dwarf_CFI *cfi;               /* may be NULL */
    struct definitions definitions;
    struct map holders; /* a scope's place to its struct holders, see variables.h */

    GElf_Shdr got;
    struct relocations relocations;
    struct pool names;
    VEC(struct callee) callees;
    struct map callee_at; /* a call's operand to an index into `callees` */
};

struct code *code_create(struct image *image);
void code_destroy(struct code *code);

/* Where a call or a jump goes, through the PLT too. */
struct callee code_callee(struct code *code, const struct operand *destination);

/* The same for the call that returns to an address. */
struct callee code_callee_before(struct code *code, uint64_t return_address);

/* The address in this module that the loader puts into a slot; 0 if there is none. */
uint64_t code_slot_value(struct code *code, uint64_t slot);

/* How to find the frame's canonical address at `address`: a register plus an offset. */
bool code_frame_rule(struct code *code, uint64_t address, int *base, int64_t *offset);
