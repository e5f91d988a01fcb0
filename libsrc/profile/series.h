/*
 * Joins profiles that follow one another into one. Allocations add up, the peak is the highest,
 * and `live` is the last one's. Its size follows the number of distinct stacks, not of the parts.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Where a profile lies in time, which is all that must be known of it beforehand. */
struct series_part {
    int64_t start_unix_ns;
    uint64_t duration_ns;
    int64_t window; /* profile.window_unix_ns */
    int32_t pid;    /* of the target */
    bool is_period;
};

struct series_part series_part_of(const struct profile *profile);

struct series;

/* The parts are in the order of time, and must outlive the series. */
struct series *series_create(const struct series_part *parts, size_t count);

/* Takes the parts in their order; any may be left out. It fails if they counted differently. */
int series_add(struct series *series, size_t index, const struct profile *part, struct error *err);

/* Frees the series. The result is NULL if nothing was added. */
struct profile *series_finish(struct series *series);

/* Two periods of one window that follow each other, as one period. */
struct profile *series_join(const struct profile *first, const struct profile *second);
