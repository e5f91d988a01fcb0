/* From the functions to trace in one module to the instructions to probe. */
#pragma once

#include "allocators/sites.h"
#include "disasm/machine_code.h"

struct placement {
    struct code code;
    struct module_sites *found;
    bool standard;         /* the known allocators of the other modules are probed too */
    bool no_return_probes; /* as in struct site_request */
    struct map entries;    /* a function's address to the index of its site */
};

/* Initialises `code`. False if the module is for another CPU. */
bool placement_read_code(struct placement *placement, struct symbolizer *symbolizer,
                         struct module *module);

/*
 * Moves the probe at a function's entry forward, onto an instruction that the kernel emulates and
 * so need not single-step. It stays unless every call gets there once, with the arguments at hand.
 */
void placement_slide(struct placement *placement, struct site *site);

/* Makes each call that would need a return probe end at its exits instead. */
void placement_avoid_return_probes(struct placement *placement);

/* Adds the SITE_EXITs of the site with this index. False if there may be more. */
bool placement_add_exits(struct placement *placement, size_t index);

/*
 * Whether the function always hands its work to one that has a site, so that it needs none.
 * Without `by_call`, only a jump counts, and only with the arguments as they were.
 */
bool placement_forwards(struct placement *placement, const struct site *site, bool by_call);

/* Whether the function surely gets its memory from no known allocator. */
bool placement_is_self_made(struct placement *placement, uint64_t address);
