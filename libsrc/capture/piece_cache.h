/*
 * The latest piece of stack seen at each of some addresses. A burst of copies repeats the outer
 * part of a stack, faster than new memory can take it. So the feed drops the bytes of a piece that
 * its cache has, and the stack store, whose cache sees the same pieces in the same order, puts them
 * back.
 */
#pragma once

#include "unwind/walk.h"

/* All zeros is an empty one. */
struct piece_cache {
    struct stack_piece *slots;
};

void piece_cache_deinit(struct piece_cache *cache);

/* False if it had the piece already. */
bool piece_cache_put(struct piece_cache *cache, const struct piece_event *piece);

/* What was last put for the address. */
const struct stack_piece *piece_cache_get(struct piece_cache *cache, uint64_t address);
