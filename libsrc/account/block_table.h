/* The live heap blocks of one address space, by address. All zeros is an empty table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Two to a cache line. A sampled block's weight follows from its size. */
struct heap_block {
    uint64_t address; /* 0 marks a free place */
    uint64_t born;
    uint64_t size : 48, cpu : 13, half : 2;
    uint64_t is_rounded_up : 1; /* the count of blocks that a sampled one stands for */
    uint32_t totals, slot;
};

/* Open addressing, with the hash's top bits as the index, so that growing goes through in order. */
struct block_table {
    struct heap_block *places;
    size_t count, capacity;
    unsigned shift;
    void *memory;
};

void block_table_deinit(struct block_table *table);
void block_table_grow(struct block_table *table);

static inline size_t block_home(const struct block_table *table, uint64_t address)
{
    return (address ^ address >> 21) * 0x9e3779b97f4a7c15 >> table->shift;
}

/* The block with that address, or the free place for it. The table must have a capacity. */
static inline struct heap_block *block_table_place(const struct block_table *table,
                                                   uint64_t address)
{
    size_t at = block_home(table, address);

    while (table->places[at].address && table->places[at].address != address)
        at = (at + 1) & (table->capacity - 1);
    return &table->places[at];
}

static inline void block_table_make_room(struct block_table *table)
{
    if (table->count >= table->capacity / 8 * 5)
        block_table_grow(table);
}

/* Later blocks move up, so that no search ends at the hole. */
static inline void block_table_remove(struct block_table *table, struct heap_block *block)
{
    size_t mask = table->capacity - 1, hole = block - table->places;

    for (size_t at = (hole + 1) & mask; table->places[at].address; at = (at + 1) & mask) {
        if (((at - block_home(table, table->places[at].address)) & mask) >= ((at - hole) & mask)) {
            table->places[hole] = table->places[at];
            hole = at;
        }
    }
    table->places[hole].address = 0;
    table->count--;
}
