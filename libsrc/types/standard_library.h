/* Types that the frames of a standard library give away: C++'s allocators, Rust's Box and Vec. */
#pragma once

#include "types/clues.h"
#include "types/trail.h"

/* False if the block is not a library's, so that its caller's code must add to `clues`. */
bool standard_library_judge(struct trail *trail, struct clues *clues, struct verdict *verdict);

/* The user's type within a container's node or a control block; none if `type` is neither. */
struct type standard_library_payload(struct type type);
