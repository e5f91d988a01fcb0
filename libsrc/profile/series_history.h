/* Makes one history, of bounded size, out of those of a series' parts. */
#pragma once

#include "profile/profile.h"

/* To begin, set `span_ns` and zero the rest. Samples are those of the joined profile. */
struct joined_history {
    uint64_t span_ns;     /* the durations of all the parts, without the gaps between them */
    uint64_t recorded_ns; /* of those that have been added */
    uint64_t due_ns;      /* when, on that count, to keep the next moment */
    uint64_t end_ns;      /* of the latest part, in the joined profile's time */
    VEC(struct amount) now, kept; /* by sample: at the latest moment seen, and the latest kept */
    VEC(uint64_t) moments;
    VEC(struct profile_change) changes;
};

struct placed_part {
    const struct profile *profile;
    const uint32_t *sample_of; /* by its sample: the joined one */
    size_t joined_samples;
    uint64_t start_ns;
};

void joined_history_add(struct joined_history *history, const struct placed_part *part);

/* Adds the last part's end, gives the history to the profile in place of its own, and is empty. */
void joined_history_finish(struct joined_history *history, struct profile *profile);
