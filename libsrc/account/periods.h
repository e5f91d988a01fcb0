/*
 * A window that lasts may be cut into periods. Its totals go on rising, so a period's allocations
 * are the difference from a baseline: what they were when the period before ended.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* Of a stack and size, or of a thread and kind. Only what adds up over time is set. */
struct baseline {
    uint64_t owner, detail;
    struct metrics metrics;
    struct amount lifetimes[LIFETIME_BUCKETS];
};

/* All zeros is an empty set. */
struct baselines {
    VEC(struct baseline) all;
    struct map by_key;
};

void baselines_deinit(struct baselines *baselines);

/* Makes the amounts those of the period that ends now. `lifetimes` may be NULL. */
void baselines_advance(struct baselines *baselines, uint64_t owner, uint64_t detail,
                       struct metrics *metrics, struct amount *lifetimes);

/* For a sweep, which merges owners. */
void baselines_add(struct baselines *baselines, uint64_t owner, uint64_t detail,
                   const struct baseline *more);
