/* One module's machine code together with its symbols, DWARF and CFI. */
#pragma once

#include "base/pool.h"
#include "disasm/machine_code.h"
#include "symbols/image.h"
#include "types/definitions.h"

struct callee {
    const char *name;   /* demangled, without parameters; "" if unknown */
    const char *symbol; /* as the file has it; NULL or "" if unknown */
    Dwarf_Die function; /* all zeros if it has no DWARF here, or shares its code with others */
    bool is_clone;      /* so its parameters may not be the declared ones */
};

struct annotated_code {
    struct image *image;
    struct debug_info *info; /* may be NULL */
    struct code instructions;
    Dwarf_CFI *cfi; /* may be NULL */
    struct definitions definitions;
    struct map holders; /* a scope's DIE to its struct holders, see variables.h */

    GElf_Shdr got;
    struct pool names;
    VEC(struct callee) callees;
    struct map callee_at; /* a call's operand to an index into `callees` */
};

struct annotated_code *annotated_code_create(struct image *image);
void annotated_code_destroy(struct annotated_code *code);

/* Finds or makes it. `codes` maps a struct image * to a struct annotated_code *. */
struct annotated_code *annotated_code_in(struct map *codes, struct image *image);

/* Where a call or a jump goes, through the PLT too. */
struct callee annotated_callee(struct annotated_code *code, const struct instruction *call);

/* The same for the call that returns to an address. */
struct callee annotated_callee_before(struct annotated_code *code, uint64_t return_address);

/* The address in this module that the loader puts into a slot; 0 if there is none. */
uint64_t annotated_slot_value(struct annotated_code *code, uint64_t slot);

/* How to find the canonical frame address (CFA) at `address`: a register plus an offset. */
bool annotated_frame_rule(struct annotated_code *code, uint64_t address, int *base,
                          int64_t *offset);
