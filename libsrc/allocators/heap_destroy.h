/* mimalloc's mi_heap_destroy frees a whole heap, with no call for each block. */
#pragma once

#include "symbols/symbolizer.h"

/* For a module that has mimalloc linked in: whether its other code uses that function. */
bool module_destroys_heaps(struct symbolizer *symbolizer, struct module *module);
