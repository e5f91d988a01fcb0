/* Finds blocks by address with a few misses of the cache, where a bisection of all has dozens. */
#pragma once

#include "base/bisect.h"
#include "base/map.h"
#include "heap/dump/dump.h"

enum {
    GRANULE_SHIFT = 12
};

/* All zeros is one that knows no granule, and so bisects. It holds until blocks come or go. */
struct block_index {
    struct map granules; /* to the first block that starts in one << 32 | how many do */
};

void block_index_init(struct block_index *index, const struct dump *dump);
void block_index_deinit(struct block_index *index);

/* How many of the dump's blocks start at or before the address. */
static inline size_t blocks_up_to(const struct block_index *index, const struct dump *dump,
                                  uint64_t address)
{
    const uint64_t *granule = map_find(&index->granules, address >> GRANULE_SHIFT);

    if (!granule)
        return count_up_to(&dump->blocks, address, address);

    size_t first = *granule >> 32;
    struct {
        const struct heap_block *items;
        size_t count;
    } near = {dump->blocks.items + first, (uint32_t)*granule};

    return first + count_up_to(&near, address, address);
}
