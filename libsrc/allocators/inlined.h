/* Whether the compiler has copied a function into its callers, where no probe can see it run. */
#pragma once

#include "base/map.h"
#include "symbols/symbolizer.h"

/*
 * Goes by DWARF, so without that the answer is no. A copy within one of `traced`, a set of
 * functions' addresses, does not count: that outer call is the one to be recorded. Each
 * entry of DWARF that is read is taken from `entries_left`, and the search ends with those.
 */
bool function_is_inlined(struct symbolizer *symbolizer, struct module *module, uint64_t address,
                         const struct map *traced, long *entries_left);
