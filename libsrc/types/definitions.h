/* Finds what one unit of DWARF only declares and another defines. */
#pragma once

#include "base/map.h"
#include "symbols/debug_info.h"
#include "symbols/ranges.h"

/* All zeros, with `info`, is an empty index. */
struct definitions {
    struct debug_info *info;
    struct map indexed; /* the units that were read */
    bool whole;
    VEC(Dwarf_Die) dies;
    struct map classes; /* the hash of a qualified name to an index into `dies` */
    range_set variables;
    range_set by_size; /* the structs and classes, each as the range of just its size */
};

void definitions_deinit(struct definitions *definitions);

/* A C++ class by its qualified name. */
bool definitions_class(struct definitions *definitions, const char *name, Dwarf_Die *type);

/* The structs and classes of one size. `after` is NULL to begin; so is the result at the end. */
const struct range *definitions_next_of_size(struct definitions *definitions, uint64_t size,
                                             const struct range *after, Dwarf_Die *type);

/* The global variable that covers an address. The unit of `near` is tried first. */
bool definitions_variable(struct definitions *definitions, Dwarf_Die *near, uint64_t address,
                          Dwarf_Die *variable, uint64_t *offset);

/* False if the variable has no fixed address. */
bool variable_address(Dwarf_Die *variable, uint64_t *address);
