/* Which of the known allocators a module holds, going by the names of its functions. */
#pragma once

#include "allocators/entry_points.h"
#include "allocators/sites.h"

struct entry_point {
    const char *name;
    enum family family;
    enum site_role role;
    uint8_t size, count, pointer;
    bool throws;
};

struct known_function {
    struct function_symbol symbol;
    const struct entry_point *entry;
    bool has_wrapper; /* the preloaded library knows it by this name */
};

struct known_functions {
    VEC(struct known_function) functions; /* aliases too, in the table's order */
    const char *allocator;                /* as in struct module_sites */
    bool is_libc_heap;
    bool has_rust_names; /* such as __rust_alloc: see rust.h */
    bool wrapped; /* a library that exports the usual names, which the preloaded one takes over */
};

/* With `is_stripped`, the module is known to have an allocator that its own symbols do not name. */
void known_functions_find(struct symbolizer *symbolizer, struct module *module, const char *prefix,
                          bool is_stripped, struct known_functions *known);

/* The row for an imported function, if that is traced wherever it is defined; or NULL. */
const struct entry_point *entry_point_named(const char *name);
