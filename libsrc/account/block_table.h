/*
 * The live heap blocks of one address space, by address. All zeros is an empty table.
 *
 * Programs mostly allocate and free neighbours in turn. So each *region* of addresses has a small
 * hash table of its own, which stays in the cache meanwhile. One large table would miss the cache
 * and the TLB for every block. All tables use open addressing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REGION_BITS = 13,
    CACHED_CAPACITY = 1024, /* a table with no more places stays in the cache by itself */
};

/* A sampled block's weight follows from its size. */
struct heap_block {
    uint64_t address; /* 0 marks a free place */
    uint64_t born;
    uint64_t size : 48, cpu : 13, half : 2;
    uint64_t is_rounded_up : 1; /* the count of blocks that a sampled one stands for */
    uint32_t totals, slot;
};

struct block_region {
    uint64_t number;
    struct heap_block *places; /* NULL marks a free slot */
    uint32_t count, mask;
};

struct block_table {
    struct block_region *regions;
    size_t region_count, region_mask;
    size_t count, capacity; /* of blocks, and of all regions' places */
    size_t shrink_above;    /* the capacity at which unused places are next given back */
};

void block_table_deinit(struct block_table *table);

/* For block_table_claim(). Gives the address's region, with room for one more block. */
struct block_region *block_table_grow(struct block_table *table, uint64_t address);

static inline size_t block_hash(uint64_t number)
{
    return number * 0x9e3779b97f4a7c15 >> 32;
}

/* The address's region, or the free slot for it. The table must have a capacity. */
static inline struct block_region *block_region_of(const struct block_table *table,
                                                   uint64_t address)
{
    uint64_t number = address >> REGION_BITS;
    size_t at = block_hash(number) & table->region_mask;

    while (table->regions[at].number != number && table->regions[at].places)
        at = (at + 1) & table->region_mask;
    return &table->regions[at];
}

/* By the hash's top bits, which spread evenly spaced addresses evenly. */
static inline size_t block_home(const struct block_region *region, uint64_t address)
{
    return block_hash(address / 16) * (region->mask + 1ULL) >> 32;
}

/* The block with that address, or the free place for it. */
static inline struct heap_block *block_region_place(const struct block_region *region,
                                                    uint64_t address)
{
    size_t at = block_home(region, address);

    while (region->places[at].address != address && region->places[at].address)
        at = (at + 1) & region->mask;
    return &region->places[at];
}

/* Makes a later call about that address quicker. */
static inline __attribute__((always_inline)) void
block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct block_region *region =
        table->capacity > CACHED_CAPACITY ? block_region_of(table, address) : NULL;

    if (region && region->places)
        __builtin_prefetch(&region->places[block_home(region, address)], 1);
}

static inline bool block_table_has(const struct block_table *table, uint64_t address)
{
    const struct block_region *region = table->count ? block_region_of(table, address) : NULL;

    return region && region->count && block_region_place(region, address)->address;
}

/* Gives the block with that address, or else counts a free place, which the caller must fill. */
static inline struct heap_block *block_table_claim(struct block_table *table, uint64_t address)
{
    struct block_region *region = table->capacity ? block_region_of(table, address) : NULL;

    if (!region || region->count >= region->mask - region->mask / 4)
        region = block_table_grow(table, address);

    struct heap_block *place = block_region_place(region, address);

    region->count += !place->address;
    table->count += !place->address;
    return place;
}

/* Moves the block with that address into `taken`. False if there is none. */
static inline bool block_table_take(struct block_table *table, uint64_t address,
                                    struct heap_block *taken)
{
    struct block_region *region = table->count ? block_region_of(table, address) : NULL;

    if (!region || !region->count)
        return false;

    struct heap_block *places = region->places;
    size_t mask = region->mask, hole = block_region_place(region, address) - places;

    if (!places[hole].address)
        return false;
    *taken = places[hole];
    /* Later blocks move up, so that no search ends at the hole. */
    for (size_t at = (hole + 1) & mask; places[at].address; at = (at + 1) & mask) {
        if (((at - block_home(region, places[at].address)) & mask) >= ((at - hole) & mask)) {
            places[hole] = places[at];
            hole = at;
        }
    }
    places[hole].address = 0;
    region->count--;
    table->count--;
    return true;
}

/* Calls `visit` for each block, in no order. */
void block_table_each(const struct block_table *table,
                      void (*visit)(const struct heap_block *block, void *context), void *context);
