#include "heap/graph/known_blocks.h"

#include <sys/param.h>

#include "heap/sorted.h"

struct merged {
    VEC(struct heap_block) blocks;
    VEC(uint32_t) known_of;
};

static uint64_t end_of(const struct heap_block *block)
{
    return (uint64_t)block->address + block->size;
}

static void add(struct merged *merged, struct known_merge *merge, struct heap_block block,
                uint32_t known_of)
{
    /* A pool overlaps its own blocks, and a block whose free was missed may overlap any. */
    if (merged->blocks.count && end_of(vec_last(&merged->blocks)) > block.address) {
        vec_last(&merged->blocks)->size = block.address - vec_last(&merged->blocks)->address;
        vec_push(&merge->doubtful, merged->blocks.count - 1);
    }
    vec_push(&merged->blocks, block);
    vec_push(&merged->known_of, known_of);
}

static bool is_in_free_heap(const struct dump *dump, const struct known_merge *merge,
                            uint64_t address)
{
    const struct area *area = item_holding(&dump->areas, address);

    return area && area->kind != AREA_STACK && !item_holding(&merge->pools, address);
}

void known_blocks_merge(struct graph *graph, struct known_merge *merge)
{
    struct dump *dump = &graph->scan->dump;
    const struct known_block *known = graph->known->items;
    size_t next = 0, count = graph->known->count;
    struct merged merged = {0};

    for (size_t i = 0; i <= dump->blocks.count; i++) {
        const struct heap_block *walked = i < dump->blocks.count ? &dump->blocks.items[i] : NULL;

        for (; next < count && (!walked || known[next].address < walked->address); next++) {
            if (is_in_free_heap(dump, merge, known[next].address))
                vec_push(&merge->doubtful, merged.blocks.count);
            add(&merged, merge,
                (struct heap_block){known[next].address, MIN(known[next].size, MAX_BLOCK_SIZE)},
                next + 1);
        }
        if (!walked)
            break;
        bool starts_alike = next < count && known[next].address == walked->address;
        size_t inner = next + starts_alike;

        if (inner < count && known[inner].address < end_of(walked))
            vec_push(&merge->pools, {walked->address, end_of(walked)});
        else
            add(&merged, merge, *walked, starts_alike ? ++next : 0);
    }
    vec_deinit(&dump->blocks);
    memcpy(&dump->blocks, &merged.blocks, sizeof(dump->blocks));
    graph->known_of = merged.known_of.items;
}

void known_merge_deinit(struct known_merge *merge)
{
    vec_deinit(&merge->pools);
    vec_deinit(&merge->doubtful);
}
