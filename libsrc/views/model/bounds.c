#include "views/model/bounds.h"

#include <math.h>
#include <sys/param.h>

#include "views/model/filter.h"

/* How many standard errors count as proof. One side fails about once in 700. */
#define PROOF 3.0

/* Above any sum that a profile can hold, and small enough to be subtracted from another. */
#define UNBOUNDED 0x1p61

/* A diff is one profile's samples and the negated samples of another. Each side has its bounds. */
struct side {
    const struct selection *selection;
    enum metric metric;
    bool negated;
};

/* A sum of samples. */
struct estimate {
    int64_t value;
    double variance;
    int64_t seen; /* what the truth cannot be below: one block of each sample */
};

/* The sums from which a peak is bounded. */
struct peak_sums {
    struct estimate share;     /* of the overall peak */
    struct estimate live;      /* at the end */
    struct estimate own_peaks; /* as if every sample had held its most at the same moment */
    int64_t largest_own_peak;  /* the least that it can have been */
};

bool selection_is_sampled(const struct selection *selection)
{
    return selection->profile->sample_bytes && selection->kind != KIND_MMAP;
}

bool selection_is_partial(const struct selection *selection)
{
    const struct profile *profile = selection->profile;

    /* Not by the totals of what was left out, which may cancel in a diff. */
    vec_each (sample, &profile->samples)
        if (!selection->passes[sample->stack] && !metrics_are_zero(&sample->metrics) &&
            profile->stacks.items[sample->stack].kind == selection->kind)
            return true;
    return false;
}

/*
 * A block that is sampled with chance p, and weighed 1 / p, adds (1 - p) / p to the variance of a
 * count. In a range of sizes, the smallest has the most.
 */
double sample_variance(const struct profile *profile, const struct profile_sample *sample,
                       enum metric metric, int64_t value)
{
    double size = fmax(1, (double)sample->min_size);
    double odds = 1 / expm1(size / (double)profile->sample_bytes);

    return fabs((double)value) * odds * (metric_is_bytes(metric) ? size : 1);
}

static bool side_has(const struct side *side, const struct profile_sample *sample)
{
    const struct profile *profile = side->selection->profile;
    const struct metrics *metrics = &sample->metrics;
    bool negative = (metrics->alloc.bytes | metrics->alloc.count | metrics->live.bytes |
                     metrics->live.count | metrics->peak.bytes) < 0;

    return profile->stacks.items[sample->stack].kind == side->selection->kind &&
           side->negated == (profile->is_diff && negative);
}

/* The half of the amount that the metric means, without its sign. */
static int64_t value_of(const struct side *side, struct amount amount)
{
    return llabs(metric_is_bytes(side->metric) ? amount.bytes : amount.count);
}

static void add(const struct side *side, struct estimate *sum, const struct profile_sample *sample,
                int64_t value)
{
    sum->value += value;
    if (!selection_is_sampled(side->selection))
        return;
    sum->variance += sample_variance(side->selection->profile, sample, side->metric, value);
    sum->seen += MIN((uint64_t)value, metric_is_bytes(side->metric) ? sample->min_size : 1);
}

static int64_t least_of(struct estimate estimate)
{
    double margin = fmin(PROOF * sqrt(estimate.variance), UNBOUNDED);

    return MAX(estimate.value - (int64_t)ceil(margin), estimate.seen);
}

/*
 * The truth may be higher by blocks that no sample hit, which add to the variance: up to one period
 * for each byte. So the margin m solves m = PROOF * sqrt(variance + period * m). With no variance,
 * that is 9 periods, which go unsampled once in 8,000 times.
 */
static int64_t most_of(const struct side *side, struct estimate estimate)
{
    const struct profile *profile = side->selection->profile;

    if (!selection_is_sampled(side->selection))
        return estimate.value;
    double smallest = metric_is_bytes(side->metric) ? 1 : fmax(1, (double)profile->min_size);
    double half = PROOF * PROOF * (double)profile->sample_bytes / smallest / 2;
    double margin = half + sqrt(half * half + PROOF * PROOF * estimate.variance);

    return estimate.value + (int64_t)ceil(fmin(margin, UNBOUNDED));
}

/* A sampled peak's amounts come from half of the samples; the other half chose its moment. */
static int64_t least_of_peak(struct estimate estimate)
{
    estimate.variance *= 2;
    return least_of(estimate);
}

static struct bounds total_bounds(const struct side *side)
{
    struct estimate total = {0};

    vec_each (sample, &side->selection->profile->samples) {
        struct metrics metrics = selection_metrics(side->selection, sample);

        if (side_has(side, sample) && side->selection->passes[sample->stack])
            add(side, &total, sample, llabs(metric_value(side->metric, &metrics)));
    }
    return (struct bounds){least_of(total), most_of(side, total)};
}

static void add_to_peak(const struct side *side, struct peak_sums *sums,
                        const struct profile_sample *sample)
{
    const struct metrics *metrics = &sample->metrics;
    int64_t share = value_of(side, metrics->peak), allocated = value_of(side, metrics->alloc);
    struct estimate own = {0};

    /* A file without own peaks still says that a sample held from one block to all of them. */
    uint64_t one_block = metric_is_bytes(side->metric) ? sample->min_size : 1;
    int64_t least =
        value_of(side, sample->own_peak_least) ?: (int64_t)MIN(one_block, (uint64_t)allocated);
    int64_t most = value_of(side, sample->own_peak_most) ?: allocated;

    add(side, &sums->share, sample, share);
    add(side, &sums->live, sample, value_of(side, metrics->live));
    add(side, &sums->own_peaks, sample, MAX(most, share));
    add(side, &own, sample, least);
    sums->largest_own_peak = MAX(sums->largest_own_peak, least_of_peak(own));
}

/* Whether the live blocks were all held at one moment, and not left by one process after another.
 */
static bool live_was_held_at_once(const struct profile *profile)
{
    return profile->processes.count <= 1 || (!profile->live_is_left && !profile->is_diff &&
                                             profile_has_metric(profile, METRIC_AT_EXIT));
}

/* The most bytes that all the stacks can have held. */
static int64_t overall_most(const struct side *side, const struct peak_sums *all)
{
    const struct profile *profile = side->selection->profile;

    if (!selection_is_sampled(side->selection))
        return all->share.value;
    /* A diff has lost the ceilings of its two sides. */
    if (profile->is_diff)
        return most_of(side, all->own_peaks);
    int64_t ceiling = MAX(profile->peak_ceiling, all->share.value);
    double variance = fmin(all->own_peaks.variance, (double)ceiling * profile->sample_bytes);

    return most_of(side, (struct estimate){.value = ceiling, .variance = variance});
}

static struct bounds peak_bounds(const struct side *side)
{
    const struct selection *selection = side->selection;
    struct peak_sums chosen = {0}, all = {0};

    vec_each (sample, &selection->profile->samples) {
        if (!side_has(side, sample))
            continue;
        add_to_peak(side, &all, sample);
        if (selection->passes[sample->stack])
            add_to_peak(side, &chosen, sample);
    }
    struct bounds bounds = {MAX(least_of_peak(chosen.share), chosen.largest_own_peak),
                            most_of(side, chosen.own_peaks)};

    if (live_was_held_at_once(selection->profile))
        bounds.least = MAX(bounds.least, least_of(chosen.live));
    /* The overall peak is the moment of the most bytes, which need not have the most blocks. */
    if (metric_is_bytes(side->metric))
        bounds.most = MIN(bounds.most, overall_most(side, &all));
    else if (!selection_is_partial(selection))
        bounds.least = chosen.share.value > 0;
    bounds.most = MAX(bounds.most, bounds.least);
    return bounds;
}

/* A scan that walks the heap counts every block, whichever of them the window sampled. */
static bool scan_is_exact(const struct selection *selection, enum metric metric)
{
    vec_each (scan, &selection->profile->scans)
        if (scan->unwalked)
            return false;
    return metric_is_of_scan(metric) && !filter_is_asked(selection->options);
}

struct bounds bounds_of(const struct selection *selection, enum metric metric)
{
    bool is_peak = metric_first(metric) == METRIC_PEAK;
    int64_t total = metric_value(metric, &selection->totals[selection->kind]);

    if (!selection_is_sampled(selection) && !(is_peak && selection_is_partial(selection)))
        return (struct bounds){total, total};
    if (scan_is_exact(selection, metric))
        return (struct bounds){total, total};
    __auto_type side_bounds = is_peak ? peak_bounds : total_bounds;
    struct bounds after = side_bounds(&(struct side){selection, metric, false});

    if (!selection->profile->is_diff)
        return after;
    struct bounds before = side_bounds(&(struct side){selection, metric, true});

    return (struct bounds){after.least - before.most, after.most - before.least};
}
