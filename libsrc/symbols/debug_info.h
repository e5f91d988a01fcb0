/* A module's DWARF, indexed one unit at a time as addresses are asked for. */
#pragma once

#include "elf/module.h"
#include "symbols/die.h"

struct debug_info;

/* Takes over both; `shared` is dwz's file or NULL. `file` is the one that `dwarf` reads. */
struct debug_info *debug_info_create(Dwarf *dwarf, Dwarf *shared, const struct module *file);
void debug_info_destroy(struct debug_info *info);

/* Units of every kind, those that dwz shares too. */
size_t debug_info_unit_count(const struct debug_info *info);
Dwarf_Die debug_info_unit(struct debug_info *info, size_t number);

/* A function, then the blocks and inlined calls within it that hold an address. */
struct scopes {
    Dwarf_Die unit; /* has the line table */
    Dwarf_Die dies[DIE_MAX_DEPTH];
    size_t count;
};

/* False if no unit covers the address. There may be a unit and no function, as in assembly. */
bool debug_info_scopes(struct debug_info *info, uint64_t address, struct scopes *scopes);

/* The namespace, type or function that an entry stands in. False at the top of its unit. */
bool debug_info_parent(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *parent);

/* "outer::inner::name", as a new string. */
char *debug_info_qualified_name(struct debug_info *info, Dwarf_Die *die);
