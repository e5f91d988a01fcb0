#include "preload/shared_rules.h"

#include <sys/param.h>

enum {
    ROWS_PER_RANGE = 4096
};

_Static_assert(sizeof(struct shared_row) == sizeof(struct rule_row), "rows are copied as they are");

void shared_rules_deinit(struct shared_rules *shared)
{
    vec_deinit(&shared->ranges);
}

/* The library reads the version before and after a search, and so never takes a torn row. */
static void take_back(struct shared_rules *shared)
{
    shared->ranges.count = shared->rows_used = 0;
    atomic_store(&shared->channel->range_count, 0);
    atomic_store(&shared->channel->rules_version, ++shared->version);
    atomic_thread_fence(memory_order_release);
}

static void publish(struct shared_rules *shared, struct shared_range own, uint64_t base,
                    const struct rule_row *rows, uint32_t count, bool has_gaps_left)
{
    if (shared->ranges.count == MAX_RANGES || shared->rows_used + count > shared->settings.max_rows)
        take_back(shared);
    if (count)
        memcpy(channel_rows(shared->channel, &shared->settings) + shared->rows_used, rows,
               count * sizeof(*rows));
    shared->channel->ranges[shared->ranges.count] = (struct rule_range){
        own.start, own.end, base, shared->rows_used, count, own.is_code, has_gaps_left};
    shared->rows_used += count;
    vec_push(&shared->ranges, own);
    atomic_store(&shared->channel->range_count, shared->ranges.count);
}

void shared_rules_add(struct shared_rules *shared, const struct mapping *mapping,
                      const struct rules *rules, uint64_t place)
{
    struct shared_range range = {mapping->start, mapping->end, true, mapping->binary,
                                 mapping->bias};
    size_t count = rules ? rules->rows.count : 0, first = 0;
    uint64_t base = count ? mapping->bias + rules->base : 0;

    if (!count || place < base) {
        range.end = count ? MIN(range.end, base) : range.end;
        publish(shared, range, 0, NULL, 0, false);
        return;
    }

    const struct rule_row *rows = rules->rows.items;

    while (first + ROWS_PER_RANGE < count && rows[first + ROWS_PER_RANGE].address <= place - base)
        first += ROWS_PER_RANGE;
    range.start = MAX(range.start, base + rows[first].address);
    if (first + ROWS_PER_RANGE < count)
        range.end = MIN(range.end, base + rows[first + ROWS_PER_RANGE].address);
    publish(shared, range, base, rows + first, MIN(count - first, ROWS_PER_RANGE),
            rules->has_gaps_left);
}

void shared_rules_add_gap(struct shared_rules *shared, uint64_t start, uint64_t end)
{
    publish(shared, (struct shared_range){.start = start, .end = end}, 0, NULL, 0, false);
}

static bool still_holds(const struct shared_range *range, const struct process_image *image)
{
    if (!range->is_code) {
        vec_each (mapping, &image->mappings)
            if (!mapping->is_gap && mapping->start < range->end && range->start < mapping->end)
                return false;
        return true;
    }

    const struct mapping *mapping = process_image_find(image, range->start, UINT64_MAX);

    return mapping && mapping->end >= range->end && mapping->binary == range->binary &&
           mapping->bias == range->bias;
}

bool shared_rules_check(struct shared_rules *shared, const struct process_image *image)
{
    vec_each (range, &shared->ranges) {
        if (!still_holds(range, image)) {
            take_back(shared);
            return true;
        }
    }
    return false;
}
