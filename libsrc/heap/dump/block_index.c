#include "heap/dump/block_index.h"

void block_index_init(struct block_index *index, const struct dump *dump)
{
    const struct heap_block *blocks = dump->blocks.items;
    size_t count = dump->blocks.count <= UINT32_MAX ? dump->blocks.count : 0;

    *index = (struct block_index){0};
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t granule = (uint64_t)blocks[first].address >> GRANULE_SHIFT;

        for (end = first + 1;
             end < count && (uint64_t)blocks[end].address >> GRANULE_SHIFT == granule;)
            end++;
        *map_insert(&index->granules, granule, NULL) = (uint64_t)first << 32 | (end - first);
    }
}

void block_index_deinit(struct block_index *index)
{
    map_deinit(&index->granules);
}
