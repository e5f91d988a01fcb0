#include "account/block_table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
    FEWEST_REGIONS = 16,
    FEWEST_PLACES = 4,
    /* A smaller table is not worth shrinking. */
    SMALL_CAPACITY = 1 << 15,
};

static size_t region_slots(const struct block_table *table)
{
    return table->regions ? table->region_mask + 1 : 0;
}

void block_table_deinit(struct block_table *table)
{
    for (size_t i = 0; i < region_slots(table); i++)
        free(table->regions[i].places);
    free(table->regions);
    *table = (struct block_table){0};
}

void block_table_each(const struct block_table *table,
                      void (*visit)(const struct heap_block *block, void *context), void *context)
{
    for (size_t i = 0; i < region_slots(table); i++) {
        const struct block_region *region = &table->regions[i];

        for (size_t at = 0; region->count && at <= region->mask; at++)
            if (region->places[at].address)
                visit(&region->places[at], context);
    }
}

static void resize_region(struct block_table *table, struct block_region *region, size_t capacity)
{
    struct block_region old = *region;
    size_t old_capacity = old.places ? old.mask + 1 : 0;

    region->places = xcalloc(capacity, sizeof(*region->places));
    region->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++)
        if (old.places[i].address)
            *block_region_place(region, old.places[i].address) = old.places[i];
    free(old.places);
    table->capacity += capacity - old_capacity;
}

/* The least power of two, from `fewest` up, that `count` fills less than half. */
static size_t room_for(size_t count, size_t fewest)
{
    while (fewest <= 2 * count)
        fewest *= 2;
    return fewest;
}

static void rehash_regions(struct block_table *table)
{
    struct block_table old = *table;

    table->region_mask = room_for(table->region_count + 1, FEWEST_REGIONS) - 1;
    table->regions = xcalloc(table->region_mask + 1, sizeof(*table->regions));
    for (size_t i = 0; i < region_slots(&old); i++)
        if (old.regions[i].places)
            *block_region_of(table, old.regions[i].number << REGION_BITS) = old.regions[i];
    free(old.regions);
}

/* A heap that wanders through the address space would otherwise leave its regions behind. */
static void shrink(struct block_table *table)
{
    for (size_t i = 0; i < region_slots(table); i++) {
        struct block_region *region = &table->regions[i];

        if (region->count && room_for(region->count, FEWEST_PLACES) <= region->mask) {
            resize_region(table, region, room_for(region->count, FEWEST_PLACES));
        } else if (!region->count && region->places) {
            free(TAKE(region->places));
            table->capacity -= region->mask + 1;
            table->region_count--;
        }
    }
    rehash_regions(table);
    table->shrink_above = MAX(2 * table->capacity, (size_t)SMALL_CAPACITY);
}

struct block_region *block_table_grow(struct block_table *table, uint64_t address)
{
    if (table->capacity >= table->shrink_above)
        shrink(table);
    else if (2 * table->region_count >= table->region_mask)
        rehash_regions(table);

    struct block_region *region = block_region_of(table, address);

    if (!region->places) {
        region->number = address >> REGION_BITS;
        table->region_count++;
    }
    /* By four at first, since each step costs an allocation. */
    resize_region(table, region,
                  !region->places     ? FEWEST_PLACES
                  : region->mask < 63 ? 4 * (region->mask + 1)
                                      : 2 * (region->mask + 1));
    return region;
}
