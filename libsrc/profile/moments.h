/* Reading a profile's history: what was held at a moment, and what grew steadily. */
#pragma once

#include "profile/profile.h"

/* The index of the moment that is nearest to that time. The profile must have some. */
uint32_t history_moment_near(const struct profile *profile, uint64_t time_ns);

/* For each sample, what it held at that moment. The caller frees the array. */
struct amount *history_held_at(const struct profile *profile, uint32_t moment);

/* Keeps at most so many moments, among them the first and the last. */
void history_keep_moments(struct profile *profile, uint32_t most);

/*
 * Where in its share of the time, from 0 to 1, the moment with that number should lie. At even
 * distances, moments could meet a fast sawtooth a little later each time, and show a slow rise.
 */
static inline double history_jitter(uint64_t number)
{
    return (double)(hash_number(hash_number(number)) % 1024) / 1024;
}

/* growth.c */

/* What was gained steadily by one who held these amounts at these times. */
int64_t steady_growth(const int64_t *held, const uint64_t *times, size_t count, bool is_sampled);

/* How many came before an unbroken fall at the end. Such a fall takes an eighth of them at most. */
size_t moments_before_teardown(const int64_t *held, size_t count);

/* Adds to each sample its part of its stack's growth, as the profile's history has that. */
void profile_add_growth(struct profile *profile);
