/* The metrics that a user can choose, and arithmetic on them. */
#pragma once

#include "profile/profile.h"

struct metric_info {
    size_t offset;   /* in struct metrics */
    uint32_t lack;   /* the bit of profile.lacks that says that a profile does not have it */
    bool is_bytes;   /* else it counts blocks */
    bool by_thread;  /* threads have totals of it too */
    bool on_request; /* a new profile lacks it until a capture measures it */
    const char *sample_type;      /* its name in pprof */
    const char *column, *heading; /* in tables: for scripts, and as perf kmem has it */
    const char *subject;          /* for titles; KIND stands for "heap" and the like */
    const char *title, *meaning;  /* a count has none if it follows the blocks' bytes */
    const char *remedy;           /* for a profile that lacks it */
};

/* The bit in profile.lacks of a metric that has none in enum profile_lack. */
#define LACKS_METRIC(id) (2U << METRIC_##id)
#define LACKS_LATER_METRICS (~0U << 8) /* all of those */
#define LACKS_SCAN LACKS_METRIC(LEAKED)

#define FROM_SCAN .remedy = "`scan` the target, or capture it with --scan", .on_request = true

/*
 * Every metric. Files, views, help, completion and the HTML report's script all read this table, so
 * a new metric is a field of struct metrics and a row here. Files hold the lack bits, which follow
 * from the order: add rows at the end. A count of blocks comes right after their bytes.
 *
 * ROW(id, name, field, lack, unit, sample type, column, heading, subject, more of metric_info...)
 */
/* clang-format off */
#define METRIC_TABLE(ROW)                                                                          \
    ROW(LIVE, "live", live.bytes, LACKS_LIVE, BYTES, "inuse_space", "net", "Net_alloc",            \
        "live KIND bytes", "Live", "Allocated in the window, and not freed by its end",            \
        .by_thread = true)                                                                         \
    ROW(LIVE_COUNT, "live-count", live.count, LACKS_LIVE, BLOCKS, "inuse_objects", "net_count",    \
        "Net_count", "live KIND blocks", .by_thread = true)                                        \
    ROW(PEAK, "peak", peak.bytes, LACKS_PEAK, BYTES, "peak_space", "peak", "Peak",                 \
        "KIND bytes at the peak", .title = "Peak", "Held when the total was highest")              \
    ROW(PEAK_COUNT, "peak-count", peak.count, LACKS_PEAK, BLOCKS, "peak_objects", "peak_count",    \
        "Peak_count", .subject = "KIND blocks at the peak")                                        \
    ROW(ALLOC, "alloc", alloc.bytes, LACKS_ALLOC, BYTES, "alloc_space", "bytes", "Total_alloc",    \
        "KIND bytes allocated", "Allocated", "All that was allocated", .by_thread = true)          \
    ROW(ALLOC_COUNT, "alloc-count", alloc.count, LACKS_ALLOC, BLOCKS, "alloc_objects", "hit",      \
        "Hit", "KIND blocks allocated", .by_thread = true)                                         \
    ROW(TEMPORARY, "temporary", temporary, LACKS_TEMPORARY, BLOCKS, "temporary_objects",           \
        "temporary", "Temporary", "temporary KIND blocks", "Temporary",                            \
        "Freed before their thread's next allocation", .by_thread = true)                          \
    ROW(AT_EXIT, "at-exit", at_exit.bytes, LACKS_METRIC(AT_EXIT), BYTES, "at_exit_space",          \
        "at_exit", "At_exit", "KIND bytes left at exit", "At exit",                                \
        "Left by processes when they exited", .remedy = "record it anew, or try --metric live",    \
        .by_thread = true)                                                                         \
    ROW(AT_EXIT_COUNT, "at-exit-count", at_exit.count, LACKS_METRIC(AT_EXIT), BLOCKS,              \
        "at_exit_objects", "at_exit_count", "At_exit_count", "KIND blocks left at exit",           \
        .by_thread = true)                                                                         \
    ROW(LEAKED, "leaked", leaked.bytes, LACKS_SCAN, BYTES, "leaked_space", "leaked", "Leaked",     \
        "leaked KIND bytes", "Leaked", "Live, and out of reach of every root", FROM_SCAN)          \
    ROW(LEAKED_COUNT, "leaked-count", leaked.count, LACKS_SCAN, BLOCKS, "leaked_objects",          \
        "leaked_count", "Leaked_count", .subject = "leaked KIND blocks")                           \
    ROW(INDIRECT, "indirect", indirect.bytes, LACKS_SCAN, BYTES, "indirect_space", "indirect",     \
        "Indirect", "indirectly leaked KIND bytes", "Indirect",                                    \
        "Leaked because the block that points to it is", FROM_SCAN)                                \
    ROW(INDIRECT_COUNT, "indirect-count", indirect.count, LACKS_SCAN, BLOCKS, "indirect_objects",  \
        "indirect_count", "Indirect_count", .subject = "indirectly leaked KIND blocks")            \
    ROW(RESIDENT, "resident", resident, LACKS_SCAN, BYTES, "resident_space", "resident",           \
        "Resident", "resident KIND bytes", "In memory", "The part of the live blocks that is in "  \
        "memory", FROM_SCAN)                                                                       \
    ROW(PINNED, "pinned", pinned, LACKS_METRIC(PINNED), BYTES, "pinned_space", "pinned", "Pinned", \
        "pinned KIND bytes", "Pinned", "Free heap that the live block after it keeps resident",    \
        .remedy = "it needs a `scan` of a process that uses glibc's malloc or jemalloc",           \
        .on_request = true)                                                                        \
    ROW(GROWTH, "growth", growth, LACKS_METRIC(GROWTH), BYTES, "growth_space", "growth", "Growth", \
        "KIND bytes gained steadily", "Growth", "Gained steadily; not by a step or a sawtooth",    \
        .remedy = "it has too little history, so record for longer", .on_request = true)
/* clang-format on */

#define METRIC_ID(id, ...) METRIC_##id,
#define METRIC_NAME(id, name, ...) name,

enum metric {
    METRIC_TABLE(METRIC_ID) METRIC_COUNT
};

extern const char *const metric_names[METRIC_COUNT];
extern const struct metric_info metric_table[METRIC_COUNT];

static inline bool metric_is_bytes(enum metric metric)
{
    return metric_table[metric].is_bytes;
}

/* A metric of bytes and the count of the same blocks are a pair. This gives the first of them. */
static inline enum metric metric_first(enum metric metric)
{
    return metric - !metric_table[metric].title;
}

/* The second of the pair. A metric that stands alone is both the first and the last. */
static inline enum metric metric_last(enum metric metric)
{
    return metric + (metric + 1 < METRIC_COUNT && !metric_table[metric + 1].title);
}

static inline bool metric_is_live(enum metric metric)
{
    return metric_first(metric) == METRIC_LIVE;
}

static inline bool metric_is_of_scan(enum metric metric)
{
    return metric >= METRIC_LEAKED && metric <= METRIC_PINNED;
}

static inline int64_t metric_value(enum metric metric, const struct metrics *metrics)
{
    return *(const int64_t *)((const char *)metrics + metric_table[metric].offset);
}

/* The values of the metric's pair. One that stands alone leaves the other half 0. */
struct amount metric_amount(enum metric metric, const struct metrics *metrics);

bool profile_has_metric(const struct profile *profile, enum metric metric);

/* Of the profile's first kind. */
struct metrics profile_total(const struct profile *profile);

/* For a first look: live, or the peak if next to nothing is left of it, as after an exit. */
enum metric metric_of_interest(const struct metrics *total);

void metrics_subtract(struct metrics *from, const struct metrics *less);
bool metrics_are_zero(const struct metrics *metrics);
