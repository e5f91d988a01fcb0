#include "account/timeline.h"

#include <sys/param.h>

#include "base/units.h"

enum {
    MAX_POINTS = 1024,
    FIRST_STEP_NS = 5 * NS_PER_MS
};

static struct profile_point read_point(const struct gauge *gauges, uint64_t time_ns)
{
    struct profile_point point = {.time_ns = time_ns};

    for (int kind = 0; kind < KIND_COUNT; kind++)
        point.live_bytes[kind] = MAX(gauges[GAUGE_OF_KIND + kind].live, 0);
    return point;
}

uint64_t timeline_sample(struct timeline *timeline, const struct gauge *gauges, uint64_t time_ns)
{
    if (!timeline->points.count) {
        vec_grow(&timeline->points, 1);
        timeline->step_ns = FIRST_STEP_NS;
    }
    uint64_t due = vec_last(&timeline->points)->time_ns + timeline->step_ns;

    if (time_ns < due)
        return due - time_ns;
    if (timeline->points.count == MAX_POINTS) {
        timeline->points.count /= 2;
        timeline->step_ns *= 2;
        for (size_t i = 0; i < timeline->points.count; i++)
            timeline->points.items[i] = timeline->points.items[2 * i];
    }
    vec_push(&timeline->points, read_point(gauges, time_ns));
    return timeline->step_ns;
}

void timeline_restart(struct timeline *timeline, const struct gauge *gauges, uint64_t time_ns)
{
    timeline->points.count = 0;
    timeline->step_ns = FIRST_STEP_NS;
    vec_push(&timeline->points, read_point(gauges, time_ns));
}

static void add_peak(struct profile *profile, int kind, int64_t bytes)
{
    uint64_t time_ns = profile->peak_time_ns[kind];
    size_t before = profile->timeline.count - 1;

    while (before > 0 && profile->timeline.items[before].time_ns > time_ns)
        before--;
    vec_grow(&profile->timeline, 1);

    struct profile_point *point = &profile->timeline.items[before];

    memmove(point + 1, point, (profile->timeline.count - 1 - before) * sizeof(*point));
    point[1].time_ns = time_ns;
    point[1].live_bytes[kind] = bytes;
}

void timeline_export(const struct timeline *timeline, const int64_t peaks[KIND_COUNT],
                     const int64_t held[KIND_COUNT], uint64_t origin_ns, struct profile *profile)
{
    vec_grow(&profile->timeline, 1);
    vec_each (point, &timeline->points) {
        if (point->time_ns == origin_ns) {
            profile->timeline.items[0] = *point;
            profile->timeline.items[0].time_ns = 0;
        } else if (point->time_ns - origin_ns < profile->duration_ns) {
            vec_push(&profile->timeline, *point);
            vec_last(&profile->timeline)->time_ns -= origin_ns;
        }
    }
    vec_push(&profile->timeline, {.time_ns = profile->duration_ns});
    memcpy(vec_last(&profile->timeline)->live_bytes, held, KIND_COUNT * sizeof(*held));
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (peaks[kind])
            add_peak(profile, kind, peaks[kind]);
}
