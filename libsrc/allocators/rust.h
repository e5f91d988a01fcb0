/*
 * Rust's global allocator. Most end in an allocator that we know, and are traced there. One that
 * manages memory by itself is traced at the functions that rustc generates for it.
 */
#pragma once

#include "allocators/known.h"

/*
 * Adds those functions to `known`, if the module needs them. Gives why some or all of the
 * allocator's calls will be missed, or NULL.
 */
const char *rust_allocator_find(struct symbolizer *symbolizer, struct module *module,
                                struct known_functions *known);
