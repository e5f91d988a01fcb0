/* The kernel's functions. All zeros is unread. */
#pragma once

#include "symbols/symbol_table.h"

struct kallsyms {
    /* The first reading names modules that were unloaded since. */
    struct symbol_table first, latest;
    bool read;
    bool fresh; /* the caller clears it to allow one more reading */
};

void kallsyms_deinit(struct kallsyms *kallsyms);

/* Whether the kernel shows its addresses to this process. */
bool kallsyms_visible(struct kallsyms *kallsyms);

/* Valid until the next call. NULL if the address is in no function. */
const struct symbol *kallsyms_find(struct kallsyms *kallsyms, uint64_t address);

/* Adds the functions of a file in the format of /proc/kallsyms. */
void kallsyms_parse(struct symbol_table *table, FILE *file);
