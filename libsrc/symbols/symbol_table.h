/* Functions by address, from an ELF file, kallsyms or a perf map. All zeros is an empty table. */
#pragma once

#include "base/pool.h"
#include "elf/module.h"
#include "symbols/ranges.h"

struct symbol {
    const char *name;
    uint64_t address, size;
    const char *owner; /* the kernel module that it is in, or NULL */
    uint32_t age;      /* of symbols that overlap, the one with the highest wins */
    bool global, weak;
    bool exported; /* this entry is from .dynsym; .symtab may have another for the same name */
    bool resolver; /* of an ifunc */
};

struct symbol_table {
    VEC(struct symbol) symbols;
    range_set ranges; /* built by the first search */
    size_t indexed;
    struct pool texts; /* for names that have no other home */
};

void symbol_table_deinit(struct symbol_table *table);

/* A copy of the text that lives as long as the table. */
const char *symbol_table_keep(struct symbol_table *table, const char *text, size_t length);

/*
 * Adds the functions of .dynsym and .symtab, or with neither those that the dynamic segment leads
 * to. Their names live as long as the module.
 */
void symbol_table_add_elf(struct symbol_table *table, const struct module *module);

/* The symbol that covers the address, by its most public name. NULL if none does. */
const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address);

/* Whether functions that are not mere aliases share the code at the address. */
bool symbol_table_is_shared(struct symbol_table *table, uint64_t address);

/* Whether a function that begins at the address is exported, by any of its names. */
bool symbol_table_exports(struct symbol_table *table, uint64_t address);

typedef VEC(const struct symbol *) symbol_list;

/*
 * Adds the other functions that were folded with `shown`, which may be from another table of the
 * same file. Where symbol_table_is_shared() errs towards yes, this errs towards an alias.
 */
void symbol_table_add_folded(struct symbol_table *table, const struct symbol *shown,
                             symbol_list *folded);

/* Whether symbols of different names cover the address. */
bool symbol_table_disagrees(struct symbol_table *table, uint64_t address);
