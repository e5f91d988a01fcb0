/* What a module's imports and strings tell about its allocator, where its symbols do not. */
#pragma once

#include "elf/module.h"

/* Searches the read-only data, which takes about a millisecond for every 2 MB. */
bool module_has_text(const struct module *module, const char *text);

struct fingerprints {
    const char *allocator; /* one whose code is in the module, or NULL */
    bool destroys_heaps;   /* it imports mi_heap_destroy */
};

/* `has_names` says that the symbols have settled which allocator it has, which saves the search. */
struct fingerprints fingerprints_find(const struct module *module, bool has_names);
