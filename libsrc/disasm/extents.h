/* An extent is where a function begins and ends. A .cold part counts as a function of its own. */
#pragma once

#include "symbols/symbolizer.h"

struct extent {
    uint64_t start, end;
    bool has_handlers; /* the unwinder may enter it where no jump does */
};

struct extents {
    VEC(struct extent) described; /* by .eh_frame, which survives stripping */
    VEC(struct extent) named;     /* by symbols, for code that has no CFI */
};

void extents_init(struct extents *extents, struct symbolizer *symbolizer, struct module *module);
void extents_deinit(struct extents *extents);

/* NULL if nothing is known of the address. */
const struct extent *extents_find(const struct extents *extents, uint64_t address);

bool extents_is_start(const struct extents *extents, uint64_t address);
