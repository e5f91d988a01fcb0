/* Finds the instructions that a call of a function can reach, by following its control flow. */
#pragma once

#include "disasm/plt.h"

enum flow_choice {
    FLOW_ENTER, /* walk the destination too; after a call, go on as well */
    FLOW_PASS,  /* leave the destination out; after a call, go on */
    FLOW_END,   /* this path ends here */
};

/* Asked about each call, and each jump that leaves its function. */
typedef enum flow_choice flow_guide(const struct instruction *from, const struct destination *to,
                                    void *context);

struct flow {
    struct map lengths; /* of the instructions reached, by address */
    struct map targets; /* of jumps */
    VEC(uint64_t) returns;
    VEC(uint64_t) slots; /* the fixed addresses that the code reads or takes */
    /*
     * Set by the caller. In code whose functions have no known extents, a path goes on after a call
     * only if the callee is seen to return, by a search through at most so many levels of calls.
     */
    unsigned callee_levels;
    bool unsure; /* some path could not be followed with certainty */
};

/* Adds to `flow`, which starts as all zeros but for `callee_levels`. */
void flow_walk(struct flow *flow, struct code *code, uint64_t entry, flow_guide *guide,
               void *context);
void flow_deinit(struct flow *flow);

/* Whether the address lies in the middle of an instruction that was reached. */
bool flow_splits_instruction(const struct flow *flow, uint64_t address);
