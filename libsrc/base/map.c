#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_entry *slot_of(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, at = hash_number(key) & mask;

    if (!key)
        return &map->slots[map->capacity];
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static bool in_use(const struct map *map, const struct map_entry *slot)
{
    return slot == &map->slots[map->capacity] ? map->has_zero : slot->key != 0;
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *slot = slot_of(map, key);

    return in_use(map, slot) ? &slot->value : NULL;
}

static void enlarge(struct map *map)
{
    struct map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = xcalloc(map->capacity + 1, sizeof(*map->slots));
    map_each (entry, &old)
        *slot_of(map, entry->key) = *entry;
    free(old.slots);
}

uint64_t *map_insert(struct map *map, uint64_t key, bool *added)
{
    if (map->count * 4 >= map->capacity * 3)
        enlarge(map);
    struct map_entry *slot = slot_of(map, key);
    bool absent = !in_use(map, slot);

    if (absent) {
        *slot = (struct map_entry){.key = key};
        map->has_zero |= !key;
        map->count++;
    }
    if (added)
        *added = absent;
    return &slot->value;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return;
    }
    size_t mask = map->capacity - 1, hole = slot_of(map, key) - map->slots;

    /* Close the hole, so that no search for a later entry ends at it. */
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - hash_number(map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = 0;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *after)
{
    if (!map->count)
        return NULL;
    for (size_t at = after ? after - map->slots + 1 : 0; at <= map->capacity; at++)
        if (in_use(map, &map->slots[at]))
            return &map->slots[at];
    return NULL;
}
