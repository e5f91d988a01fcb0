#include "profile/moments.h"

uint32_t history_moment_near(const struct profile *profile, uint64_t time_ns)
{
    const uint64_t *times = profile->moments.items;
    uint32_t moment = 0;

    while (moment + 1 < profile->moments.count &&
           time_ns > times[moment] + (times[moment + 1] - times[moment]) / 2)
        moment++;
    return moment;
}

struct amount *history_held_at(const struct profile *profile, uint32_t moment)
{
    struct amount *held = xcalloc(profile->samples.count + 1, sizeof(*held));

    vec_each (change, &profile->history)
        if (change->moment <= moment)
            held[change->sample] = change->live;
    return held;
}

/* Of the changes of one sample at one moment, only the last counts. */
static void drop_overwritten(struct profile *profile)
{
    AUTO_FREE size_t *latest = xcalloc(profile->samples.count + 1, sizeof(*latest)); /* index + 1 */
    struct profile_change *changes = profile->history.items;
    size_t kept = 0;

    vec_each (change, &profile->history) {
        size_t *place = &latest[change->sample];

        if (!*place || changes[*place - 1].moment != change->moment)
            *place = ++kept;
        changes[*place - 1] = *change;
    }
    profile->history.count = kept;
}

void history_keep_moments(struct profile *profile, uint32_t most)
{
    uint32_t count = profile->moments.count, kept = 0, due = 0, merged_into[HISTORY_MOMENTS];

    if (count <= most)
        return;
    for (uint32_t moment = 0; moment < count; moment++) {
        merged_into[moment] = kept;
        if (moment + 1 < count && (moment < due || kept + 1 == most))
            continue;
        profile->moments.items[kept++] = profile->moments.items[moment];
        due = (kept - 0.5 + history_jitter(profile->start_unix_ns + kept)) * count / (most - 1);
    }
    profile->moments.count = kept;
    vec_each (change, &profile->history)
        change->moment = merged_into[change->moment];
    drop_overwritten(profile);
}
