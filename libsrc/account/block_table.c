#include "account/block_table.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"

enum {
    FIRST_CAPACITY = 256,
    HUGE_PAGE = 2 << 20,
};

void block_table_deinit(struct block_table *table)
{
    free(table->memory);
    *table = (struct block_table){0};
}

/* Each block of a large table would otherwise cost a miss in the TLB too. */
static void allocate(struct block_table *table)
{
    size_t size = table->capacity * sizeof(*table->places);
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : 2 * sizeof(*table->places);

    table->memory = xcalloc(1, size + alignment);
    table->places = (void *)(((uintptr_t)table->memory + alignment - 1) & -alignment);
    if (alignment == HUGE_PAGE)
        madvise(table->places, size, MADV_HUGEPAGE);
}

void block_table_grow(struct block_table *table)
{
    struct block_table old = *table;

    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->shift = 64 - __builtin_ctzll(table->capacity);
    allocate(table);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.places[i].address)
            *block_table_place(table, old.places[i].address) = old.places[i];
    free(old.memory);
}
