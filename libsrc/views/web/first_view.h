/* What a picture shows first, where the user has not said. */
#pragma once

#include "views/model/view_options.h"

/*
 * Sets the metric to the peak if next to nothing is live. For a diff, sets the metric and the kind
 * to the first in which anything changed. What the options ask for stays.
 */
int choose_first_view(const struct profile *profile, struct view_options *options,
                      struct error *err);
