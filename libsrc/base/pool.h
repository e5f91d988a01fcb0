/*
 * Interns strings, or any bytes: equal contents get one id, and ids count up from 0. Contents never
 * move, are aligned for any integer, and are followed by a NUL. All zeros is an empty pool.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "base/vec.h"

struct pool_item {
    const char *bytes;
    size_t size;
};

struct pool {
    VEC(struct pool_item) items;
    struct map by_hash;
    VEC(char *) slabs;
    size_t slab_left;
};

void pool_deinit(struct pool *pool);

/* `added` may be NULL. */
uint32_t pool_add(struct pool *pool, const void *bytes, size_t size, bool *added);
bool pool_find(const struct pool *pool, const void *bytes, size_t size, uint32_t *id);

static inline uint32_t pool_add_text(struct pool *pool, const char *text)
{
    return pool_add(pool, text, strlen(text), NULL);
}

static inline const void *pool_bytes(const struct pool *pool, uint32_t id)
{
    return pool->items.items[id].bytes;
}

static inline const char *pool_text(const struct pool *pool, uint32_t id)
{
    return pool->items.items[id].bytes;
}

static inline size_t pool_size(const struct pool *pool, uint32_t id)
{
    return pool->items.items[id].size;
}

static inline size_t pool_count(const struct pool *pool)
{
    return pool->items.count;
}
