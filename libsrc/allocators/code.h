/* A module's machine code, by the ELF file's own addresses. Nothing in the file is trusted. */
#pragma once

#include "allocators/cpu.h"
#include "base/map.h"
#include "elf/extents.h"
#include "elf/relocations.h"

struct code {
    struct module *module;
    struct decoder *decoder;
    struct extents extents;
    struct relocations relocations;
    struct map ifuncs; /* a resolver's address to its name; filled at the first need */
    bool read_ifuncs;
    struct map swept;      /* start of an extent to whether it decodes from end to end */
    struct map boundaries; /* where instructions begin, in the extents swept */
    size_t budget;         /* instructions left to decode: a hostile file cannot hold us long */
};

/* Where a call or a jump leads, seen through the PLT and the GOT. */
struct destination {
    uint64_t address; /* 0 if it is unknown, or in another module */
    const char *name; /* if the loader binds it by name */
    bool variable;    /* it goes through a pointer, and the rest tells only of its first value */
};

/* False if the module is for another CPU. */
bool code_init(struct code *code, struct symbolizer *symbolizer, struct module *module);
void code_deinit(struct code *code);

bool code_decode(struct code *code, uint64_t address, struct instruction *decoded);

/* The same, but passes over the endbr64 that a function or a PLT entry may begin with. */
bool code_decode_entry(struct code *code, uint64_t address, struct instruction *decoded);

/* Whether the extent is a plain run of instructions, from its start to its very end. */
bool code_sweep(struct code *code, const struct extent *extent);

/* Whether decoding from the start of the function around `address` leads to it. */
bool code_is_boundary(struct code *code, uint64_t address);

bool code_find_table(struct code *code, const struct instruction *jump, struct jump_table *table);

struct destination code_destination(struct code *code, const struct instruction *instruction);

/* The function that a pointer at `slot` starts out with. */
struct destination code_pointer_at(struct code *code, uint64_t slot);
