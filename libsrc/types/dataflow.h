/* Follows a block from the call that returned it through the rest of that function. */
#pragma once

#include "types/clues.h"

/*
 * Adds to `clues`. `innermost` says that the call is the one that reached the allocator; otherwise
 * it called a wrapper, which the clues already cover.
 */
void dataflow_follow(struct annotated_code *code, uint64_t return_address, bool innermost,
                     struct clues *clues);
