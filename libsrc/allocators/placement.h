/* From the functions to trace in one module to the instructions to probe. */
#pragma once

#include "allocators/code.h"
#include "allocators/sites.h"

struct placement {
    struct code code;
    struct module_sites *found;
    bool standard;      /* the known allocators of the other modules are probed too */
    struct map entries; /* a function's address to the index of its site */
};

/* Moves an entry's site onto an instruction that the kernel emulates, if that changes nothing. */
void placement_slide(struct placement *placement, struct site *site);

/* Adds the SITE_EXITs of the site with this index. False if there may be more. */
bool placement_add_exits(struct placement *placement, size_t index);

/*
 * Whether the function always hands its work to one that has a site, so that it needs none.
 * Without `by_call`, only a jump counts, and only with the arguments as they were.
 */
bool placement_forwards(struct placement *placement, const struct site *site, bool by_call);

/* Whether the function surely gets its memory from no known allocator. */
bool placement_is_self_made(struct placement *placement, uint64_t address);
