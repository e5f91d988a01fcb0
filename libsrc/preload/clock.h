/* Turns the times of records, which may be in cycles, into kernel_now()'s. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock_reading {
    uint64_t ticks, ns;
};

/* It goes by a straight line between its two latest readings, so it needs no calibration. */
struct record_clock {
    bool counts_cycles;
    struct clock_reading previous, latest;
    uint64_t ns_per_tick; /* in units of 2^-32 */
};

/* Whether the kernel has found the cycle counter steady, and in step on all CPUs. */
bool cycle_counter_is_sound(void);

void record_clock_init(struct record_clock *clock, bool counts_cycles);

/* No later load is made before this reading. */
uint64_t record_clock_ticks(const struct record_clock *clock);

/* Takes a new reading in place of the latest. */
void record_clock_read(struct record_clock *clock);

static inline uint64_t record_clock_duration(const struct record_clock *clock, uint64_t ticks)
{
    return (__uint128_t)ticks * clock->ns_per_tick >> 32;
}

/* A time from before the previous reading is taken for that reading's. */
static inline uint64_t record_clock_ns(const struct record_clock *clock, uint64_t ticks)
{
    if (ticks <= clock->previous.ticks)
        return clock->previous.ns;
    if (ticks >= clock->latest.ticks)
        return clock->latest.ns;
    return clock->previous.ns + record_clock_duration(clock, ticks - clock->previous.ticks);
}
