#include "account/periods.h"

#include "account/accounting.h"
#include "profile/metric.h"

void baselines_deinit(struct baselines *baselines)
{
    vec_deinit(&baselines->all);
    map_deinit(&baselines->by_key);
}

static struct baseline *find_baseline(struct baselines *baselines, uint64_t owner, uint64_t detail)
{
    bool added;
    uint64_t *index = map_insert(&baselines->by_key, totals_key(owner, detail, 0), &added);

    if (added) {
        *index = baselines->all.count;
        vec_push(&baselines->all, {.owner = owner, .detail = detail});
    }
    return &baselines->all.items[*index];
}

void baselines_advance(struct baselines *baselines, uint64_t owner, uint64_t detail,
                       struct metrics *metrics, struct amount *lifetimes)
{
    struct baseline *baseline = find_baseline(baselines, owner, detail), before = *baseline;

    baseline->metrics = *metrics;
    baseline->metrics.live = baseline->metrics.peak = (struct amount){0};
    metrics_subtract(metrics, &before.metrics);
    for (int i = 0; lifetimes && i < LIFETIME_BUCKETS; i++) {
        baseline->lifetimes[i] = lifetimes[i];
        amount_add(&lifetimes[i],
                   (struct amount){-before.lifetimes[i].bytes, -before.lifetimes[i].count});
    }
}

void baselines_add(struct baselines *baselines, uint64_t owner, uint64_t detail,
                   const struct baseline *more)
{
    struct baseline *sum = find_baseline(baselines, owner, detail);

    metrics_add(&sum->metrics, &more->metrics);
    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        amount_add(&sum->lifetimes[i], more->lifetimes[i]);
}
