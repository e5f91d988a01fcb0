/*
 * Which blocks are recorded. When sampling, each thread scatters points over the bytes that it
 * allocates, by a Poisson process, and a block with a point in it is recorded, as its free will be.
 * `thread.left` is the distance to the next point. It is 0 to record all, and vast to record none.
 */
#pragma once

#include "preload/library/per_thread.h"

#pragma GCC visibility push(hidden)

/* Sets the thread's `wanted`, `frees` and `left`. */
void sampling_adopt(enum wanted wanted, uint64_t period);

/* The process has no memory, so a fresh distance from a sampled block's end is exact. */
uint64_t draw_distance(uint64_t period);

#pragma GCC visibility pop
