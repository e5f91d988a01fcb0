#include "random_profile.h"

#include "unit.h"

#include <inttypes.h>
#include <sys/param.h>

#include "profile/file/schema.h"

static uint64_t seed;

uint64_t random_below(uint64_t limit)
{
    return next_random(&seed) % limit;
}

/* Of any width up to `bits`. */
static uint64_t number(int bits)
{
    return next_random(&seed) >> (63 - random_below(bits));
}

static text_id any_text(struct profile *profile)
{
    static const char *const starts[] = {"f", "<b>;\n", "\xff\xfe", "caf\xc3\xa9"};
    AUTO_FREE char *text =
        xasprintf("%s%" PRIu64, starts[random_below(ARRAY_SIZE(starts))], random_below(50));

    return random_below(8) ? profile_intern(profile, text) : 0;
}

static void fill_row(struct profile *profile, char *row, const struct stored_layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct stored_column *column = &layout->columns[i];
        uint64_t rows = column->rule >= HOLDS_ROW ? stored_rows(profile, column->of).count : 0;
        uint64_t value = column->rule == HOLDS_ANY      ? number(64)
                         : column->rule == HOLDS_AMOUNT ? number(40) - number(20)
                         : column->rule == HOLDS_TEXT   ? any_text(profile)
                         : column->rule == HOLDS_BELOW  ? random_below(column->of)
                         : column->rule == HOLDS_ROW    ? random_below(rows)
                                                        : random_below(rows + 1);

        if (column->rule == HOLDS_SPAN) {
            value %= 8;
            stored_set(row, column - 1, random_below(rows - value + 1));
        }
        stored_set(row, column, value);
    }
}

struct profile *random_profile(size_t most_rows)
{
    struct profile *profile = profile_create();

    for (enum stored_table table = 0; table < STORED_COUNT; table++)
        stored_allocate(profile, table, 1 + random_below(table == STORED_LOSSES ? 3 : most_rows));
    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        const struct stored_layout *layout = &stored_layouts[table];
        struct stored_rows rows = stored_rows(profile, table);

        for (size_t row = 0; row < rows.count; row++)
            fill_row(profile, rows.items + row * layout->row_size, layout);
    }
    vec_each (stack, &profile->stacks)
        stack->allocator_depth = random_below(stack->depth + 1);
    vec_each (sample, &profile->samples) {
        sample->min_size %= 200;
        sample->max_size = random_below(2) ? sample->max_size : sample->min_size;
        sample->metrics.temporary %= llabs(sample->metrics.alloc.count) + 1;
    }
    vec_each (type, &profile->types)
        type->header %= 17;
    vec_each (holder, &profile->holders)
        holder->parent %= holder - profile->holders.items + 1;
    profile->moments.count = MIN(profile->moments.count, HISTORY_MOMENTS);
    for (size_t i = 0; i < profile->moments.count; i++)
        profile->moments.items[i] = (i ? profile->moments.items[i - 1] : 0) + number(50);
    for (size_t i = 0; i < profile->history.count; i++)
        profile->history.items[i].moment = i * profile->moments.count / profile->history.count;
    return profile;
}
