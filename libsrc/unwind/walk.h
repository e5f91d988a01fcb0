/* Finishes a walk in a copy of the stack, which BPF sends when it meets code with no rules loaded.
 */
#pragma once

#include <stdbool.h>

#include "arch/arch.h"
#include "base/vec.h"
#include "unwind/frames.h"

/* A copy comes in pieces: aligned blocks of the stack's memory. */
struct stack_piece {
    uint64_t address;
    uint8_t bytes[PIECE_SIZE];
};

/* The pieces of one stack, in rising order. Some may be missing. */
struct stack_reader {
    VEC(struct stack_piece) pieces;
};

typedef VEC(uint64_t) frame_list;
typedef VEC(uint32_t) pointer_list; /* the low half of each frame's stack pointer */

/* False if there is no code at `place`. */
typedef bool rule_finder(uint64_t place, uint64_t *rule, void *context);

/* Adds each frame's pc, with FRAME_INTERRUPTED where it applies, until the list has `limit`. */
enum stack_end walk_copy(struct walk *walk, struct stack_reader *reader, size_t limit,
                         frame_list *frames, pointer_list *pointers, rule_finder *find_rule,
                         void *context);
