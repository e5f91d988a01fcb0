/* Live bytes over time, in flat memory: the longer the window, the wider the steps. */
#pragma once

#include "account/accounting.h"
#include "profile/profile.h"

struct timeline {
    VEC(struct profile_point) points;
    uint64_t step_ns;
};

/* How long until the next point is due. */
uint64_t timeline_sample(struct timeline *timeline, const struct gauge *gauges, uint64_t time_ns);

/* Gives the profile the points, with one for each kind's peak and one for its end. It begins
 * `origin_ns` into the window. */
void timeline_export(const struct timeline *timeline, const int64_t peaks[KIND_COUNT],
                     const int64_t held[KIND_COUNT], uint64_t origin_ns, struct profile *profile);

/* Forgets all but the present, at the start of a period. */
void timeline_restart(struct timeline *timeline, const struct gauge *gauges, uint64_t time_ns);
