#include "profile/metric.h"

const char *const metric_names[METRIC_COUNT] = {
    "live", "live-count", "peak", "peak-count", "alloc", "alloc-count", "temporary",
};

bool profile_has_metric(const struct profile *profile, enum metric metric)
{
    static const uint32_t lacks[METRIC_COUNT] = {
        LACKS_LIVE, LACKS_LIVE, LACKS_PEAK, LACKS_PEAK, LACKS_ALLOC, LACKS_ALLOC, LACKS_TEMPORARY,
    };

    return !(profile->lacks & (lacks[metric] | (metric_is_bytes(metric) ? 0 : LACKS_COUNTS)));
}

struct amount metric_amount(enum metric metric, const struct metrics *metrics)
{
    switch (metric) {
    case METRIC_LIVE:
    case METRIC_LIVE_COUNT:
        return metrics->live;
    case METRIC_PEAK:
    case METRIC_PEAK_COUNT:
        return metrics->peak;
    case METRIC_ALLOC:
    case METRIC_ALLOC_COUNT:
        return metrics->alloc;
    default:
        return (struct amount){.count = metrics->temporary};
    }
}

int64_t metric_value(enum metric metric, const struct metrics *metrics)
{
    struct amount amount = metric_amount(metric, metrics);

    return metric_is_bytes(metric) ? amount.bytes : amount.count;
}

static void amount_subtract(struct amount *from, struct amount less)
{
    amount_add(from, (struct amount){-less.bytes, -less.count});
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

void metrics_subtract(struct metrics *from, const struct metrics *less)
{
    amount_subtract(&from->live, less->live);
    amount_subtract(&from->peak, less->peak);
    amount_subtract(&from->alloc, less->alloc);
    from->temporary -= less->temporary;
    from->requested -= less->requested;
    from->pingpong -= less->pingpong;
}

bool metrics_are_zero(const struct metrics *metrics)
{
    static const struct metrics zero;

    return memcmp(metrics, &zero, sizeof(zero)) == 0;
}
