#include "profile/file/schema.h"

#include <math.h>

#include "profile/location.h"

enum {
    MAX_STACK_FRAMES = 1 << 16, /* with the inlined ones */
    MAX_FRAMES = 1 << 30,       /* of all the stacks together */
};

#define MAX_TABLE_BYTES (4ULL << 30)

/* Leaves room for the sums of sums that views make, and for a diff. */
#define MAX_SUM (1ULL << 60)

/* The highest value that a column may hold, plus one. For amounts, the same of their sum. */
static uint64_t limit_of(const struct profile *profile, const struct stored_column *column)
{
    switch (column->rule) {
    case HOLDS_AMOUNT:
        return MAX_SUM;
    case HOLDS_TEXT:
        return pool_count(&profile->strings);
    case HOLDS_BELOW:
        return column->of;
    case HOLDS_ROW:
        return stored_rows(profile, column->of).count;
    default:
        return stored_rows(profile, column->of).count + 1;
    }
}

static bool holds(const char *row, const struct stored_column *column, uint64_t *limit)
{
    uint64_t value = stored_get(row, column);

    if (column->rule == HOLDS_SPAN && value)
        value += stored_get(row, column - 1);
    if (column->rule == HOLDS_AMOUNT && (int64_t)value < 0)
        value = -value;
    if (value >= *limit)
        return false;
    if (column->rule == HOLDS_AMOUNT)
        *limit -= value;
    return true;
}

static int check_table(const struct profile *profile, enum stored_table table, struct error *err)
{
    const struct stored_layout *layout = &stored_layouts[table];
    struct stored_rows rows = stored_rows(profile, table);
    AUTO_FREE uint64_t *limits = xcalloc(layout->column_count, sizeof(*limits));

    for (size_t i = 0; i < layout->column_count; i++)
        limits[i] = limit_of(profile, &layout->columns[i]);
    for (size_t row = 0; row < rows.count; row++) {
        for (size_t i = 0; i < layout->column_count; i++) {
            const struct stored_column *column = &layout->columns[i];

            if (column->rule != HOLDS_ANY &&
                !holds(rows.items + row * layout->row_size, column, &limits[i]))
                return fail(err, "%s[%zu].%s is out of range", layout->name, row, column->name);
        }
    }
    return 0;
}

static int fail_too_deep(struct error *err)
{
    return fail(err, "a stack is past the limit of %d frames", MAX_STACK_FRAMES);
}

/* Stacks may share their locations, so a small file could describe endless work. */
static int check_stacks(const struct profile *profile, struct error *err)
{
    uint64_t all_frames = 0;

    vec_each (stack, &profile->stacks) {
        uint64_t frames = 0;

        if (stack->allocator_depth > stack->depth)
            return fail(err, "a stack ends inside its allocator");
        for (uint32_t level = 0; level < stack->depth; level++)
            frames += location_frame_count(profile_stack_location(profile, stack, level));
        if (frames > MAX_STACK_FRAMES)
            return fail_too_deep(err);
        all_frames += frames;
        if (all_frames > MAX_FRAMES)
            return fail(err, "the stacks are past the limit of %d frames", MAX_FRAMES);
    }
    return 0;
}

/* Views work out objects, and the bytes of temporaries, by multiplying counts with sizes. */
static int check_products(const struct profile *profile, struct error *err)
{
    double sum = 0;

    vec_each (sample, &profile->samples) {
        const struct metrics *metrics = &sample->metrics;
        double header = sample->type ? profile->types.items[sample->type - 1].header : 0;
        int64_t blocks = 0;

        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            blocks |= metric_is_bytes(metric) ? 0 : llabs(metric_value(metric, metrics));
        sum += (double)blocks * fmax(sample->min_size, header);
        if (metrics->alloc.count)
            sum += fabs((double)metrics->alloc.bytes * metrics->temporary / metrics->alloc.count);
    }
    return sum < MAX_SUM ? 0 : fail(err, "sizes times counts are out of range");
}

static int check_history(const struct profile *profile, struct error *err)
{
    if (profile->moments.count > HISTORY_MOMENTS)
        return fail(err, "the history is past the limit of %d moments", HISTORY_MOMENTS);
    for (size_t i = 1; i < profile->moments.count; i++)
        if (profile->moments.items[i] < profile->moments.items[i - 1])
            return fail(err, "the history's moments are out of order");
    for (size_t i = 1; i < profile->history.count; i++)
        if (profile->history.items[i].moment < profile->history.items[i - 1].moment)
            return fail(err, "the history is out of order");
    return 0;
}

int stored_check_sums(const struct profile *profile, struct error *err)
{
    return check_table(profile, STORED_SAMPLES, err) ?: check_table(profile, STORED_THREADS, err)
        ?: check_table(profile, STORED_LOSSES, err) ?: check_products(profile, err);
}

int stored_check(const struct profile *profile, struct error *err)
{
    for (enum stored_table table = 0; table < STORED_COUNT; table++)
        if (check_table(profile, table, err) < 0)
            return -1;
    vec_each (holder, &profile->holders)
        if (holder->parent > holder - profile->holders.items)
            return fail(err, "a holder comes before its parent");
    return check_stacks(profile, err) ?: check_history(profile, err) ?: check_products(profile, err);
}

int stored_check_memory(const uint64_t *row_counts, struct error *err)
{
    uint64_t left = MAX_TABLE_BYTES;

    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        if (row_counts[table] > left / stored_layouts[table].row_size)
            return fail(err, "the profile's tables are past the limit of %llu MiB",
                        MAX_TABLE_BYTES >> 20);
        left -= row_counts[table] * stored_layouts[table].row_size;
    }
    return 0;
}

int stored_check_growth(const struct profile *profile, struct error *err)
{
    uint64_t row_counts[STORED_COUNT];

    if (profile->stacks.count && vec_last(&profile->stacks)->depth > MAX_STACK_FRAMES)
        return fail_too_deep(err);
    for (enum stored_table table = 0; table < STORED_COUNT; table++)
        row_counts[table] = stored_rows(profile, table).count;
    return stored_check_memory(row_counts, err);
}
