/* The change from one profile to another. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * `after` minus `before`, as a new profile. It has the records of both, those of `before` negated;
 * views merge stacks by their names, so the two may come from different runs. It has no blocks and
 * no timeline. Fails if the two have no kind of memory in common.
 */
struct profile *profile_diff(const struct profile *before, const struct profile *after,
                             struct error *err);
