#include "profile/series_history.h"

#include <sys/param.h>

#include "profile/moments.h"

static void keep_moment(struct joined_history *history, uint64_t time_ns)
{
    for (uint32_t sample = 0; sample < history->now.count; sample++) {
        struct amount now = history->now.items[sample], *kept = &history->kept.items[sample];

        if (now.bytes != kept->bytes || now.count != kept->count)
            vec_push(&history->changes, {history->moments.count, sample, now});
        *kept = now;
    }
    vec_push(&history->moments, time_ns);
}

/* Each of the equal shares of the time gets one moment at most. */
static void offer_moment(struct joined_history *history, const struct placed_part *part,
                         uint64_t time_ns)
{
    uint64_t recorded = history->recorded_ns + time_ns, time = part->start_ns + time_ns;
    uint64_t share = history->span_ns / (HISTORY_MOMENTS - 1) + 1, next = recorded / share + 1;

    if (recorded < history->due_ns || history->moments.count + 1 == HISTORY_MOMENTS ||
        (history->moments.count && time <= *vec_last(&history->moments)))
        return;
    keep_moment(history, time);
    history->due_ns = next * share + (uint64_t)(history_jitter(next) * (double)share);
}

void joined_history_add(struct joined_history *history, const struct placed_part *part)
{
    const struct profile *profile = part->profile;
    AUTO_FREE struct amount *before = xcalloc(profile->samples.count + 1, sizeof(*before));
    size_t next = 0;

    history->now.count = 0;
    struct amount *now = vec_grow(&history->now, part->joined_samples);

    vec_grow(&history->kept, part->joined_samples - history->kept.count);
    for (uint32_t moment = 0; moment < profile->moments.count; moment++) {
        for (; next < profile->history.count && profile->history.items[next].moment == moment;
             next++) {
            const struct profile_change *change = &profile->history.items[next];
            struct amount was = TAKE_LEAVING(before[change->sample], change->live);

            amount_add(
                &now[part->sample_of[change->sample]],
                (struct amount){change->live.bytes - was.bytes, change->live.count - was.count});
        }
        offer_moment(history, part, MIN(profile->moments.items[moment], profile->duration_ns));
    }
    /* A file without a history still tells what was held at its end. */
    if (!profile->moments.count) {
        for (size_t i = 0; i < profile->samples.count; i++)
            amount_add(&now[part->sample_of[i]], profile->samples.items[i].metrics.live);
        offer_moment(history, part, profile->duration_ns);
    }
    history->recorded_ns += profile->duration_ns;
    history->end_ns = part->start_ns + profile->duration_ns;
}

void joined_history_finish(struct joined_history *history, struct profile *profile)
{
    if (!history->moments.count || history->end_ns > *vec_last(&history->moments))
        keep_moment(history, history->end_ns);
    profile->moments.count = profile->history.count = 0;
    vec_append(&profile->moments, history->moments.items, history->moments.count);
    vec_append(&profile->history, history->changes.items, history->changes.count);
    vec_deinit(&history->now);
    vec_deinit(&history->kept);
    vec_deinit(&history->moments);
    vec_deinit(&history->changes);
    *history = (struct joined_history){0};
}
