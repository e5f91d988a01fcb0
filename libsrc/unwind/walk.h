/* Walks a copy of a stack, with the step that BPF uses. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"
#include "bpf/layout.h"

struct stack_piece {
    uint64_t address;
    uint8_t bytes[PIECE_SIZE];
};

/* The pieces of one stack, in rising order. Some may be missing. */
struct stack_reader {
    VEC(struct stack_piece) pieces;
};

typedef VEC(uint64_t) frame_list;

/* False if there is no code at `place`. */
typedef bool rule_finder(uint64_t place, uint64_t *rule, void *context);

/* Adds frames, marked as in a stack_event, until the list has `limit`. `walk` moves with it. */
enum stack_end walk_copy(struct walk *walk, struct stack_reader *reader, size_t limit,
                         frame_list *frames, rule_finder *find_rule, void *context);
