#include "profile/metric.h"

#include <stddef.h>

enum {
    BLOCKS,
    BYTES
};

#define INFO(id, name, field, bit, unit, ...)                                                      \
    {offsetof(struct metrics, field), bit, .is_bytes = (unit) == BYTES, .sample_type = __VA_ARGS__},

const char *const metric_names[METRIC_COUNT] = {METRIC_TABLE(METRIC_NAME)};
const struct metric_info metric_table[METRIC_COUNT] = {METRIC_TABLE(INFO)};

bool profile_has_metric(const struct profile *profile, enum metric metric)
{
    return !(profile->lacks &
             (metric_table[metric].lack | (metric_is_bytes(metric) ? 0 : LACKS_COUNTS)));
}

struct amount metric_amount(enum metric metric, const struct metrics *metrics)
{
    enum metric first = metric_first(metric), last = metric_last(metric);

    return (struct amount){metric_is_bytes(first) ? metric_value(first, metrics) : 0,
                           metric_is_bytes(last) ? 0 : metric_value(last, metrics)};
}

struct metrics profile_total(const struct profile *profile)
{
    struct metrics total = {0};

    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == profile_first_kind(profile))
            metrics_add(&total, &sample->metrics);
    return total;
}

enum metric metric_of_interest(const struct metrics *total)
{
    return total->peak.bytes > 0 && total->live.bytes <= total->peak.bytes / 20 ? METRIC_PEAK
                                                                                : METRIC_LIVE;
}

static inline void add_times(struct metrics *sum, const struct metrics *more, int64_t factor)
{
    int64_t sums[sizeof(*sum) / sizeof(int64_t)], terms[ARRAY_SIZE(sums)];

    memcpy(sums, sum, sizeof(sums));
    memcpy(terms, more, sizeof(terms));
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        sums[i] += factor * terms[i];
    memcpy(sum, sums, sizeof(sums));
}

void metrics_add(struct metrics *sum, const struct metrics *more)
{
    add_times(sum, more, 1);
}

void metrics_subtract(struct metrics *from, const struct metrics *less)
{
    add_times(from, less, -1);
}

bool metrics_are_zero(const struct metrics *metrics)
{
    static const struct metrics zero;

    return memcmp(metrics, &zero, sizeof(zero)) == 0;
}
