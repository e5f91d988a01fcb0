/* A hash table from one 64-bit number to another. All zeros is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key, value;
};

struct map {
    /* Key 0 marks a free slot, so that key's own entry is an extra one at the end. */
    struct map_entry *slots;
    size_t count, capacity;
    bool has_zero;
};

void map_deinit(struct map *map);

/* NULL if the key is absent. A value's address holds until the next insert or removal. */
uint64_t *map_find(const struct map *map, uint64_t key);

/* The key's value, made 0 if it was absent. `added` may be NULL. */
uint64_t *map_insert(struct map *map, uint64_t key, bool *added) __attribute__((returns_nonnull));

void map_remove(struct map *map, uint64_t key);

struct map_entry *map_next(const struct map *map, const struct map_entry *after);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define map_each(entry, map)                                                                       \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t hash_number(uint64_t number)
{
    __uint128_t product = (__uint128_t)(number ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;

    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}
