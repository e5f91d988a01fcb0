/* What must hold for any profile, tried on seeded random ones. */
#include "unit.h"

#include "builder.h"
#include "profile/diff.h"
#include "profile/file/file.h"
#include "scratch.h"

enum {
    ROUNDS = 60
};

static struct view_options random_options(uint64_t seed)
{
    return (struct view_options){
        .metric = next_random(&seed) % METRIC_LEAKED, /* those that need no scan */
        .view = next_random(&seed) % REPORT_HOLDERS,
        .format = next_random(&seed) % TABLE_FORMAT_COUNT,
        .lines = next_random(&seed) % 2,
        .sizes = next_random(&seed) % 2,
        .types = next_random(&seed) % 2,
        .by_process = next_random(&seed) % 2,
        .depth = next_random(&seed) % 3 ? 0 : 4,
        .has_min_percent = true,
        .min_percent = (double)(next_random(&seed) % 4) * 0.7,
    };
}

/* Every other one is a diff. */
static struct profile *random_profile(uint64_t round, uint64_t shuffle)
{
    AUTO_PROFILE struct profile *before = build_random_profile(round << 32, shuffle);
    AUTO_PROFILE struct profile *after = build_random_profile((round + 1000) << 32, shuffle);
    struct error err;

    return round % 2 ? profile_diff(before, after, &err) : TAKE(before);
}

static int64_t heap_total(const struct profile *profile, enum metric metric)
{
    int64_t total = 0;

    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == KIND_HEAP)
            total += metric_value(metric, &sample->metrics);
    return total;
}

TEST(folded_is_sorted_merged_and_adds_up)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(round, 1);
        struct view_options options = random_options(round << 32);
        AUTO_SHOWN shown = show_view(profile, "folded", &options);
        const char *previous = "";
        int64_t sum = 0;

        for (char *rest, *line = strtok_r(shown.out, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest)) {
            char *value = strrchr(line, ' ');

            *value = '\0';
            assert_true(strcmp(previous, line) < 0);
            sum += strtoll(value + 1, NULL, 10);
            previous = line;
        }
        assert_int_equal(sum, heap_total(profile, options.metric));
    }
}

/* A row of a printed tree. `column` is where its connector or its arrow stands. */
struct row {
    int64_t count;
    size_t column;
    char mark; /* '-' for a branch, '>' for a lone child, '~' for what left a chain, 0 for a root */
};

static struct row parse_row(const char *line, size_t numbers_width)
{
    const char *text = line + numbers_width, *count = text - 2;
    size_t indent = strspn(text, "| `");
    char digits[32] = "", *end = digits;

    while (count[-1] != ' ')
        count--;
    for (; *count != ' '; count++)
        if (*count != ',')
            *end++ = *count;
    struct row row = {.count = strtoll(digits, NULL, 10)};

    if (text[indent] == '-')
        return (struct row){row.count, indent - 1, strstr(text, "on the way") ? '~' : '-'};
    return strchr("<>", text[indent]) ? (struct row){row.count, indent, '>'} : row;
}

/*
 * Checks that the rows beneath a chain add up to its first row, and those of its last step to that
 * step. Gives the row after them.
 */
static const struct row *check_children(const struct row *first, size_t column)
{
    const struct row *row = first + 1, *last = first;
    int64_t left_chain = 0, below = 0;
    bool branches = false;

    while (row->mark && row->column == column) {
        if (row->mark == '>') {
            left_chain += below;
            below = branches = 0;
            last = row++;
        } else if (row->mark == '~') {
            left_chain += row++->count;
        } else {
            below += row->count;
            branches = true;
            row = check_children(row, column + 2);
        }
    }
    if (branches)
        assert_int_equal(below, last->count);
    assert_int_equal(left_chain + last->count, first->count);
    return row;
}

/* Gives the sum of the roots' counts. Parts that are continued further down are checked too. */
static int64_t check_tree(char *report, size_t *continued)
{
    char *rest, *line = strtok_r(report, "\n", &rest);
    AUTO_VEC VEC(struct row) rows = {0};
    size_t first_part = SIZE_MAX;
    int64_t sum = 0;

    while (!strstr(line, "Count  Function"))
        line = strtok_r(NULL, "\n", &rest);
    size_t numbers_width = strlen(line) - strlen("Function");

    while ((line = strtok_r(NULL, "\n", &rest))) {
        if (strlen(line) > 60)
            fail_msg("too wide: %s", line);
        if (*line == '#' && first_part == SIZE_MAX)
            first_part = rows.count;
        *continued += *line == '#';
        if (strchr(line, '%'))
            vec_push(&rows, parse_row(line, numbers_width));
    }
    vec_push(&rows, {0});
    for (const struct row *row = rows.items; row < vec_last(&rows); row = check_children(row, 0)) {
        assert_int_equal(row->mark, 0);
        sum += (size_t)(row - rows.items) < first_part ? row->count : 0;
    }
    return sum;
}

TEST(printed_trees_add_up_and_fit_the_page)
{
    size_t continued = 0;

    for (uint64_t round = 0; round < ROUNDS; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(round, 1);
        struct view_options options = random_options(round << 32);

        options.view = options.view % 2 ? REPORT_CALLERS : REPORT_TREE;
        options.width = 60;
        AUTO_SHOWN shown = show_view(profile, "report", &options);

        /* A metric's count comes right after its bytes. */
        assert_int_equal(check_tree(shown.out, &continued),
                         heap_total(profile, options.metric + metric_is_bytes(options.metric)));
    }
    assert_int_not_equal(continued, 0);
}

static void assert_same_views(const struct profile *one, const struct profile *other, uint64_t seed)
{
    static const char *const views[] = {"report", "folded", "json",     "caller",
                                        "size",   "type",   "lifetime", "process"};
    struct view_options options = random_options(seed);

    for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
        AUTO_SHOWN first = show_view(one, views[i], &options);
        AUTO_SHOWN second = show_view(other, views[i], &options);

        assert_string_not_equal(first.out, "");
        assert_string_equal(first.out, second.out);
    }
}

TEST(order_of_records_does_not_matter)
{
    for (uint64_t round = 0; round < ROUNDS / 3; round++) {
        AUTO_PROFILE struct profile *one = random_profile(round, 1 << 20);
        AUTO_PROFILE struct profile *other = random_profile(round, 2 << 20);

        assert_same_views(one, other, round << 32);
    }
}

TEST(saving_changes_no_view)
{
    for (uint64_t round = 0; round < ROUNDS / 6; round++) {
        AUTO_PROFILE struct profile *profile = random_profile(round, 1);
        struct error err;

        assert_int_equal(profile_save(profile, "saved", &err), 0);
        AUTO_PROFILE struct profile *opened = profile_open("saved", &err);

        if (!opened)
            fail_msg("%s", err.message);
        assert_same_views(profile, opened, round << 32);
    }
}

TEST(a_profile_minus_itself_is_empty)
{
    AUTO_PROFILE struct profile *one = build_random_profile(7, 1 << 20);
    AUTO_PROFILE struct profile *other = build_random_profile(7, 2 << 20);
    struct error err;
    AUTO_PROFILE struct profile *diff = profile_diff(one, other, &err);
    AUTO_SHOWN folded = SHOW(diff, "folded", .sizes = true, .types = true, .by_process = true);
    AUTO_SHOWN table = SHOW(diff, "caller", .format = FORMAT_JSON);
    AUTO_SHOWN report = SHOW(diff, "report", .metric = METRIC_PEAK);

    assert_string_equal(folded.out, "");
    assert_string_equal(table.out, "[]\n");
    assert_contains(report.out, "No change in heap bytes at the peak.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_is_sorted_merged_and_adds_up),
        cmocka_unit_test(printed_trees_add_up_and_fit_the_page),
        cmocka_unit_test(order_of_records_does_not_matter),
        cmocka_unit_test(saving_changes_no_view),
        cmocka_unit_test(a_profile_minus_itself_is_empty),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
