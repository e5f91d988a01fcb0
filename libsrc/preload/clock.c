#include "preload/clock.h"

#include <string.h>

#include "base/memory.h"
#include "base/units.h"
#include "preload/protocol.h"

enum {
    TIGHT_NS = 500, /* two readings of the clock that are this close had no interrupt between */
    ATTEMPTS = 4,
};

bool cycle_counter_is_sound(void)
{
    AUTO_FCLOSE FILE *file =
        fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    char name[64];

    while (file && fscanf(file, "%63s", name) == 1)
        if (!strcmp(name, CYCLE_COUNTER_NAME))
            return has_cycle_counter();
    return false;
}

uint64_t record_clock_ticks(const struct record_clock *clock)
{
    uint32_t cpu;
    uint64_t ticks = clock->counts_cycles ? read_cycle_counter(&cpu) : monotonic_ns();

    fence_after_cycle_counter();
    return ticks;
}

static struct clock_reading take_reading(const struct record_clock *clock)
{
    struct clock_reading reading;

    for (int i = 0; i < ATTEMPTS; i++) {
        uint64_t before = kernel_now();

        reading.ticks = record_clock_ticks(clock);
        reading.ns = kernel_now();
        if (reading.ns - before < TIGHT_NS)
            break;
    }
    return reading;
}

void record_clock_init(struct record_clock *clock, bool counts_cycles)
{
    *clock = (struct record_clock){.counts_cycles = counts_cycles};
    clock->previous = clock->latest = take_reading(clock);
}

void record_clock_read(struct record_clock *clock)
{
    clock->latest = take_reading(clock);
    if (clock->latest.ticks > clock->previous.ticks)
        clock->ns_per_tick = ((__uint128_t)(clock->latest.ns - clock->previous.ns) << 32) /
                             (clock->latest.ticks - clock->previous.ticks);
}
