/* Merges the blocks that a window knows into those that the walkers found. */
#pragma once

#include "heap/graph/graph.h"

struct known_merge {
    /*
     * Blocks of malloc's in which the window knows others, as in a pool's. The inner ones count,
     * and the rest is a root.
     */
    VEC(struct address_range) pools;
    /* Known blocks that overlap others, or lie in free heap. None of them is called lost. */
    VEC(uint32_t) doubtful;
};

/* Replaces the dump's blocks, and sets the graph's `known_of`. */
void known_blocks_merge(struct graph *graph, struct known_merge *merge);
void known_merge_deinit(struct known_merge *merge);
