/*
 * A three-way radix quicksort. Stacks share long prefixes, which a sort by comparison would fetch
 * from memory again for every pair; this one reads each frame once, several to a key.
 */
#include "views/model/stack_parts.h"

/* Paths that agree before `level`. Their keys hold the frames from there on. */
struct range {
    struct path *first, *end;
    uint32_t level;
};

struct sorter {
    const uint32_t *calls;
    unsigned bits, frames_per_key;
    VEC(struct range) waiting;
};

/* A path's end is a 0, and so sorts before any frame. */
static void load_keys(struct sorter *sorter, struct range range)
{
    if (range.end - range.first < 2)
        return;
    for (struct path *path = range.first; path < range.end; path++) {
        path->key = 0;
        for (uint32_t level = range.level; level < range.level + sorter->frames_per_key; level++)
            path->key = path->key << sorter->bits |
                        (level < path->depth ? sorter->calls[path->first + level] + 1 : 0);
    }
    vec_push(&sorter->waiting, range);
}

static void swap(struct path *a, struct path *b)
{
    struct path kept = *a;

    *a = *b;
    *b = kept;
}

static void partition(struct sorter *sorter, struct range range)
{
    size_t count = range.end - range.first;
    uint64_t pivot = range.first[hash_number(count) % count].key;
    struct range equal = {range.first, range.end, range.level + sorter->frames_per_key};

    for (struct path *path = range.first; path < equal.end;) {
        if (path->key < pivot)
            swap(path++, equal.first++);
        else if (path->key > pivot)
            swap(path, --equal.end);
        else
            path++;
    }
    if (equal.first - range.first > 1)
        vec_push(&sorter->waiting, {range.first, equal.first, range.level});
    if (range.end - equal.end > 1)
        vec_push(&sorter->waiting, {equal.end, range.end, range.level});
    if (equal.first->depth >= equal.level) {
        load_keys(sorter, equal);
        return;
    }
    while (++equal.first < equal.end)
        equal.first->repeats = true;
}

void sort_paths(const struct stack_set *set, struct path *paths, size_t count)
{
    unsigned bits = 64 - __builtin_clzll(set->frames.count);
    struct sorter sorter = {.calls = set->calls.items, .bits = bits, .frames_per_key = 64 / bits};

    if (count)
        load_keys(&sorter, (struct range){paths, paths + count, 0});
    while (sorter.waiting.count)
        partition(&sorter, sorter.waiting.items[--sorter.waiting.count]);
    vec_deinit(&sorter.waiting);
}
