/* The metrics that a user can choose, and arithmetic on them. */
#pragma once

#include "profile/profile.h"

/* A metric of bytes is followed by the count of the same blocks. */
enum metric {
    METRIC_LIVE,
    METRIC_LIVE_COUNT,
    METRIC_PEAK,
    METRIC_PEAK_COUNT,
    METRIC_ALLOC,
    METRIC_ALLOC_COUNT,
    METRIC_TEMPORARY,
    METRIC_COUNT
};

extern const char *const metric_names[METRIC_COUNT];

static inline bool metric_is_bytes(enum metric metric)
{
    return metric == METRIC_LIVE || metric == METRIC_PEAK || metric == METRIC_ALLOC;
}

static inline bool metric_is_live(enum metric metric)
{
    return metric == METRIC_LIVE || metric == METRIC_LIVE_COUNT;
}

/* Another tool's profile may lack some. */
bool profile_has_metric(const struct profile *profile, enum metric metric);

/* The blocks that the metric is about. Temporaries have only a count. */
struct amount metric_amount(enum metric metric, const struct metrics *metrics);

/* Their bytes or their count, whichever the metric means. */
int64_t metric_value(enum metric metric, const struct metrics *metrics);

/* Of the profile's first kind. */
struct metrics profile_total(const struct profile *profile);

/* For a first look: live, or the peak if next to nothing is left of it, as after an exit. */
enum metric metric_of_interest(const struct metrics *total);

void metrics_subtract(struct metrics *from, const struct metrics *less);
bool metrics_are_zero(const struct metrics *metrics);
