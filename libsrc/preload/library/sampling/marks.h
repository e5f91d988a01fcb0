/*
 * The set of sampled blocks: one bit for each 8 bytes of address space, in a tree that grows as it
 * is needed. It takes no lock, so fork and signals cannot catch it half way. A block that is freed
 * while nobody listens leaves its mark, which costs one needless report later.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"

#pragma GCC visibility push(hidden)

enum {
    MARK_FAN = 1 << 12, /* children of a node */
    MARK_TOP_SHIFT = 35,
    MARK_ROOTS = 1 << (ARCH_ADDRESS_BITS - MARK_TOP_SHIFT),
    MARK_LEAF_SHIFT = 23, /* a leaf covers 8 MiB */
    MARK_WORD_SHIFT = 9,
    MARK_WORDS = 1 << (MARK_LEAF_SHIFT - MARK_WORD_SHIFT),
    MARK_COUNT_SHIFT = 12,
    MARK_COUNTS = 1 << 12,
};

extern void *mark_roots[MARK_ROOTS];
/* No fewer than the marks in the pages that share it. Most are 0, which spares a free the tree. */
extern uint32_t mark_counts[MARK_COUNTS];
/* A node could not be made, so any block under a missing one may have been sampled. */
extern bool marks_incomplete;

void mark_set(uintptr_t block);
void mark_clear(uintptr_t block);

#pragma GCC visibility pop

static inline uint32_t *mark_count(uintptr_t block)
{
    return &mark_counts[(block >> MARK_COUNT_SHIFT) % MARK_COUNTS];
}

static inline void **mark_root(uintptr_t block)
{
    return &mark_roots[(block >> MARK_TOP_SHIFT) % MARK_ROOTS];
}

static inline void **mark_branch(void **node, uintptr_t block)
{
    return &node[(block >> MARK_LEAF_SHIFT) % MARK_FAN];
}

static inline uint64_t mark_bit(uintptr_t block)
{
    return 1ULL << (block >> 3) % 64;
}

/* NULL if nothing near the block was ever marked. */
static inline uint64_t *mark_word(uintptr_t block)
{
    void **node = __atomic_load_n(mark_root(block), __ATOMIC_ACQUIRE);
    uint64_t *leaf = node ? __atomic_load_n(mark_branch(node, block), __ATOMIC_ACQUIRE) : NULL;

    return leaf ? &leaf[(block >> MARK_WORD_SHIFT) % MARK_WORDS] : NULL;
}

static inline bool is_marked(uintptr_t block)
{
    if (__builtin_expect(!__atomic_load_n(mark_count(block), __ATOMIC_RELAXED), 1))
        return false;

    const uint64_t *word = mark_word(block);

    return word ? __atomic_load_n(word, __ATOMIC_RELAXED) & mark_bit(block)
                : __atomic_load_n(&marks_incomplete, __ATOMIC_RELAXED);
}
