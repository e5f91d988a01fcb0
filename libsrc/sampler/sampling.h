/*
 * Which blocks are sampled: each thread scatters points over the bytes that it allocates, by a
 * Poisson process, and a block with a point in it is reported, as its free will be.
 */
#pragma once

#include "sampler/marks.h"
#include "sampler/probes.h"

#pragma GCC visibility push(hidden)

struct thread_state {
    uint64_t left;   /* bytes before the next point */
    uint64_t blocks; /* counted so far */
    uint32_t period; /* that `left` was drawn for */
    bool is_ours;    /* the library itself is at work, and what it allocates does not count */
    uint64_t random;
    uintptr_t sampled;   /* the last block that was */
    uint64_t sampled_at; /* `blocks`, as it was then */
    uintptr_t resizing;  /* the marked block whose resize has begun and not ended, or 0 */
};

extern __thread struct thread_state thread;

/* Counts a block for which `left` does not suffice, or was drawn for another period. */
uintptr_t count_slowly(uintptr_t block, uint64_t size);

void free_marked(uintptr_t block);

/*
 * Around the real resizing of a marked block. The second is due while it is `thread.resizing`: if
 * one resize calls another, as reallocarray does, the inner one ends it before it counts its block.
 */
void begin_resize(uintptr_t block);
void end_resize(bool is_freed);

void before_fork(void);
void after_fork_in_child(void);

#pragma GCC visibility pop

/*
 * `blocks` is from before the real call. If it has changed, the allocator called one of our
 * wrappers, which has counted the block. Unlike a flag, this needs no care when a call throws.
 */
static inline uintptr_t count_block(uintptr_t block, uint64_t size, uint64_t blocks)
{
    if (__builtin_expect(!block || thread.blocks != blocks, false))
        return block;
    thread.blocks = blocks + 1;
    if (__builtin_expect(size > thread.left || thread.period != current_period(), false))
        return count_slowly(block, size);
    thread.left -= size;
    return block;
}
