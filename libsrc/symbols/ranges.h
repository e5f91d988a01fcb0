/* Address ranges that may overlap, each with a number. All zeros is an empty set. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct range {
    uint64_t start, end;
    uint64_t reach; /* the highest end up to this range */
    size_t value;
};

typedef VEC(struct range) range_set;

void ranges_add(range_set *ranges, uint64_t start, uint64_t end, size_t value);

/* Call it between adding and searching. */
void ranges_sort(range_set *ranges);

/* The ranges that hold an address, the latest start first. `after` is NULL to begin. */
const struct range *ranges_next(const range_set *ranges, uint64_t address,
                                const struct range *after);
