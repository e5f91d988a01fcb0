/*
 * What a profile proves of a total. That is one number, unless the profile was sampled, or the
 * total is the peak of some of its stacks: they may have held their most at another moment than the
 * overall peak, and no profile records every moment. Losses are not considered here.
 */
#pragma once

#include "views/model/selection.h"

struct bounds {
    int64_t least, most;
};

/* Under a filter, a peak is the most that the chosen stacks held together at any time. */
struct bounds bounds_of(const struct selection *selection, enum metric metric);

/* Whether amounts of the selection's kind are estimates from --sample-bytes. */
bool selection_is_sampled(const struct selection *selection);

/* Whether the filters leave out any memory of the selection's kind. */
bool selection_is_partial(const struct selection *selection);

/* Of an estimate of `value` bytes or blocks of the sample, under --sample-bytes. */
double sample_variance(const struct profile *profile, const struct profile_sample *sample,
                       enum metric metric, int64_t value);
