#include "symbols/ranges.h"

#include <sys/param.h>

#include "base/bisect.h"

void ranges_add(range_set *ranges, uint64_t start, uint64_t end, size_t value)
{
    if (start < end)
        vec_push(ranges, {.start = start, .end = end, .value = value});
}

/* Searches go backwards, so they meet equal ranges in the order of their values. */
static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return COMPARE(a->start, b->start) ?: COMPARE(b->value, a->value);
}

void ranges_sort(range_set *ranges)
{
    uint64_t reach = 0;

    vec_sort(ranges, by_start);
    vec_each (range, ranges)
        range->reach = reach = MAX(reach, range->end);
}

const struct range *ranges_next(const range_set *ranges, uint64_t address,
                                const struct range *after)
{
    size_t at = after ? (size_t)(after - ranges->items) : count_up_to(ranges, start, address);

    while (at-- && ranges->items[at].reach > address)
        if (ranges->items[at].end > address)
            return &ranges->items[at];
    return NULL;
}
