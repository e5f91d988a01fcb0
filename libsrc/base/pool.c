#include "base/pool.h"

#include <sys/param.h>

enum {
    SLAB_SIZE = 64 << 10
};

void pool_deinit(struct pool *pool)
{
    vec_each (slab, &pool->slabs)
        free(*slab);
    vec_deinit(&pool->slabs);
    vec_deinit(&pool->items);
    map_deinit(&pool->by_hash);
    pool->slab_left = 0;
}

static uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = hash_number(size), word;

    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = hash_number(hash ^ word);
    }
    for (word = 0; size; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return hash_number(hash ^ word);
}

/* Contents whose hashes collide take the next unused key. Leaves that key in `key` if absent. */
static const uint64_t *search(const struct pool *pool, const void *bytes, size_t size,
                              uint64_t *key)
{
    const uint64_t *id;

    for (*key = hash_bytes(bytes, size); (id = map_find(&pool->by_hash, *key)); ++*key)
        if (pool_size(pool, *id) == size && (!size || !memcmp(pool_bytes(pool, *id), bytes, size)))
            break;
    return id;
}

bool pool_find(const struct pool *pool, const void *bytes, size_t size, uint32_t *id)
{
    uint64_t key;
    const uint64_t *found = search(pool, bytes, size, &key);

    if (found)
        *id = *found;
    return found;
}

/* A slab fills from its end. */
static char *reserve(struct pool *pool, size_t size)
{
    size = roundup(size, sizeof(uint64_t));
    if (size > pool->slab_left) {
        pool->slab_left = MAX(size, (size_t)SLAB_SIZE);
        vec_push(&pool->slabs, xcalloc(pool->slab_left, 1));
    }
    pool->slab_left -= size;
    return *vec_last(&pool->slabs) + pool->slab_left;
}

uint32_t pool_add(struct pool *pool, const void *bytes, size_t size, bool *added)
{
    uint64_t key;
    const uint64_t *found = search(pool, bytes, size, &key);

    if (added)
        *added = !found;
    if (found)
        return *found;
    char *copy = reserve(pool, size + 1);

    if (size)
        memcpy(copy, bytes, size);
    vec_push(&pool->items, {copy, size});
    return *map_insert(&pool->by_hash, key, NULL) = pool->items.count - 1;
}
