/* Reads DWARF entries, which may be damaged: every walk here ends. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    DIE_MAX_DEPTH = 256, /* of nested entries */
    DIE_MAX_LINKS = 32,  /* in a chain of references */
};

bool die_first_child(Dwarf_Die *parent, Dwarf_Die *child);
bool die_next_sibling(Dwarf_Die *die);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define die_each_child(child, parent)                                                              \
    for (Dwarf_Die child, *more_ = die_first_child(parent, &child) ? &child : NULL; more_;         \
         more_ = die_next_sibling(&child) ? &child : NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* These look at an entry's abstract origin and declaration too. `target` may be `die`. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value);
const char *die_linkage_name(Dwarf_Die *die);

/* "" if it has none. */
const char *die_name(Dwarf_Die *die);

/* The entry that declares this one, which stands within its class or namespace. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* Of a type, in bytes; 0 if it is not known, or is 4 GiB or more. */
uint64_t die_size(Dwarf_Die *type);

/* Of one of an array's dimensions; 0 if it is not known. */
uint64_t die_element_count(Dwarf_Die *range);

/* Whether the entry's unit is in C. */
bool die_is_c(Dwarf_Die *die);
