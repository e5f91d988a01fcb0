/* What the dynamic loader writes into a module's slots: the words that have a relocation. */
#pragma once

#include "base/map.h"
#include "elf/dynamic.h"

struct relocation_table {
    Elf_Data *entries;
    struct dynamic names; /* the symbols that the entries refer to */
    int sorted;           /* how many of the first entries are in the order of their slots */
};

/* Set `module` and leave the rest zero. The tables are read at the first search. */
struct relocations {
    const struct module *module;
    VEC(struct relocation_table) tables;
    struct map places; /* for the others. A slot's address: its table's index << 32 | its index in
                          that table */
    bool read;
};

struct relocation {
    uint32_t type;
    int64_t addend;
    const char *symbol; /* NULL if it names none; lives as long as the module */
    uint64_t address;   /* of the symbol; 0 if another module defines it */
    bool is_function;
};

void relocations_deinit(struct relocations *relocations);

/* All zeros if the loader leaves the slot alone. */
struct relocation relocations_find(struct relocations *relocations, uint64_t slot);
