/*
 * Follows every path through a function from its entry, and so finds the frame's state at each
 * instruction. The functions that it calls are walked too, to learn whether they ever return.
 */
#pragma once

#include "disasm/machine_code.h"
#include "unwind/rules.h"

/* One instruction, and the rule that a walk found for it. */
struct inferred_rule {
    uint64_t start, end;
    uint64_t rule; /* RULE_NONE if walks disagree */
};

/* What the walks of one module share. Begin with all zeros but for the first three. */
struct function_walks {
    struct code code;
    const struct rules *known; /* nothing is inferred where these have a rule */
    bool reads_imports;        /* to tell which never return; that reads all the relocations */

    struct map starts;  /* where functions are known to start, to their sizes or 0 */
    struct map returns; /* a function that was walked, or an import, to whether it may return */
    struct map never_return; /* the functions whose names say so, whatever their code seems to */
    VEC(uint64_t) later; /* functions that lay too deep in the call graph to be walked at once */
    unsigned nesting;

    VEC(struct inferred_rule) found;
    size_t with_rule;    /* how many of them had one at first */
    struct map found_at; /* an instruction's address to an index into `found` */
};

void function_walks_deinit(struct function_walks *walks);

/* For an address that is surely entered by a call. Returns whether the function may return. */
bool function_walk(struct function_walks *walks, uint64_t entry);

/* For an address that may be anything. It gets rules only if its code behaves as a function's. */
void function_walk_guess(struct function_walks *walks, uint64_t entry);
