/*
 * The tables that the dynamic loader reads, found through the dynamic segment as it finds them.
 * They are there even in a file that has no section headers.
 */
#pragma once

#include "elf/module.h"

/* A table that is absent or damaged is NULL. The data lives as long as the module. */
struct dynamic {
    Elf_Data *symbols, *strings;
    Elf_Data *relocations[2]; /* of data, and of the PLT */
};

void dynamic_read(struct dynamic *dynamic, const struct module *module);

/* NULL if the name lies outside the table of strings. */
const char *dynamic_name(const struct dynamic *dynamic, const GElf_Sym *symbol);

bool module_imports(const struct module *module, const char *name);
