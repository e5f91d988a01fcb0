/*
 * Walks jemalloc 5 without its symbols. It hands out memory in extents: a slab of small blocks of
 * one size, one large block, or pages that are not in use. The records of the extents, and the
 * radix tree that maps each address to its record, are in memory of its own, the base.
 */
#pragma once

#include "base/map.h"
#include "heap/dump/sieve.h"

struct jemalloc_extent {
    uint64_t start, end;
    uint64_t record, bits;            /* its address, and its first word */
    uint64_t first_block, block_size; /* both 0 if it is not in use */
    uint64_t wide_leaf; /* the address of the leaf that names it, if that is a wide one */
    uint32_t size_class;
    bool is_slab;
};

/* All zeros, with `sieve`, to begin. */
struct jemalloc {
    struct sieve *sieve;
    VEC(struct address_range) base;
    VEC(struct jemalloc_extent) extents; /* in order */
    size_t wide_leaves;                  /* words that look like one */
    struct map pointed_to;               /* in the base; only filled for wide leaves */
    bool is_before_5_3;
};

void jemalloc_deinit(struct jemalloc *jemalloc);

/* Called in this order. */

/* Adds the arenas and the extents to the dump. There may be none. */
int jemalloc_find_extents(struct jemalloc *jemalloc, struct error *err);

/* Adds the blocks of an AREA_SLAB or an AREA_EXTENT, and sifts them. */
void jemalloc_walk_extent(struct jemalloc *jemalloc, const struct area *area);

/* Marks the blocks in the threads' caches, which look used. */
void jemalloc_find_cached_blocks(struct jemalloc *jemalloc);

/* The size of a class. The smallest ones are `quantum` apart: 16 bytes, or 8 in Redis's build. */
uint64_t jemalloc_class_size(uint32_t size_class, uint64_t quantum);
