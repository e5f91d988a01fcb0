#include "unit.h"

#include <jansson.h>

#include "builder.h"
#include "random_profile.h"
#include "views/web/html_stacks.h"

static struct profile *heap_profile(size_t most_rows)
{
    struct profile *profile = random_profile(most_rows);

    profile->kinds |= 1 << KIND_HEAP;
    profile->lacks &= LACKS_PEAK | LACKS_LIFETIMES;
    return profile;
}

static int64_t take(json_t *numbers, size_t *at)
{
    json_t *number = json_array_get(numbers, (*at)++);

    assert_true(json_is_integer(number));
    return json_integer_value(number);
}

static void assert_totals(json_t *stacks, const struct metrics *wanted)
{
    json_t *numbers = json_object_get(stacks, "stacks");
    int64_t sums[METRIC_COUNT] = {0}, depth = 0;

    for (size_t at = 0; at < json_array_size(numbers);) {
        int64_t shared = take(numbers, &at), more = take(numbers, &at);

        assert_in_range(shared, 0, depth);
        depth = shared + more;
        at += more;
        for (int64_t pieces = take(numbers, &at); pieces; pieces--) {
            at += 2;
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
                sums[metric] += take(numbers, &at);
        }
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        assert_int_equal(sums[metric], metric_value(metric, wanted));
}

/* Checks the size and the totals. */
static bool is_folded(const struct profile *profile, bool lines, size_t budget)
{
    struct view_options options = {.lines = lines};
    struct error err;
    AUTO_SELECTION struct selection *selection = selection_create(profile, &options, &err);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fputc('{', out);
    html_print_stacks(out, selection, budget);
    fputc('}', out);
    fclose(out);
    json_auto_t *json = json_loads(text, 0, NULL);

    assert_in_range(size, 0, budget + 40);
    assert_totals(json_object_get(json, "down"), &selection->totals[KIND_HEAP]);
    if (json_is_null(json_object_get(json, "up")))
        return false;
    assert_totals(json_object_get(json, "up"), &selection->totals[KIND_HEAP]);
    return true;
}

TEST(folding_keeps_the_totals_within_any_budget)
{
    int folded = 0;

    for (int round = 0; round < 24; round++) {
        AUTO_PROFILE struct profile *profile = heap_profile(1000);

        folded += is_folded(profile, round % 2, (120 * METRIC_COUNT) << round % 8);
    }
    assert_in_range(folded, 4, 20);
}

TEST(any_profile_gives_whole_files_in_which_names_are_text)
{
    static const char data_start[] = "id=\"data\">";

    for (int round = 0; round < 40; round++) {
        AUTO_PROFILE struct profile *profile = heap_profile(30);
        struct view_options options = {
            .sizes = round & 1, .types = round & 2, .by_process = round & 4};
        AUTO_SHOWN svg = show_view(profile, "svg", &options);
        AUTO_SHOWN html = show_view(profile, "html", &options);
        AUTO_FREE char *text = xasprintf("%s%s", svg.out, html.out);

        assert_contains(svg.out, "</svg>\n");
        assert_contains(html.out, "</html>\n");
        json_auto_t *data = json_loads(strstr(text, data_start) + strlen(data_start),
                                       JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL);

        assert_int_equal(json_array_size(json_object_get(data, "kinds")),
                         __builtin_popcount(profile->kinds));
        assert_null(strstr(text, "<b>"));
        assert_null(strchr(text, 0xff));
    }
}

TEST(a_lone_stack_is_folded_too)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    AUTO_FREE char *names = xasprintf("main;f%02000d", 0);

    build_leak(profile, names, 1, 100);
    assert_true(is_folded(profile, false, 1000));
}

TEST(a_page_that_opens_at_the_peak_has_its_threads)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    vec_push(&profile->threads, {0, 7, profile_intern(profile, "loader"), .metrics.alloc = {5, 1}});
    AUTO_SHOWN shown = SHOW(profile, "html", .metric = METRIC_PEAK);

    assert_contains(shown.out, "[100,7,\"loader\",1,5,");
}

TEST(a_lone_block_has_its_own_size_and_a_type_its_count_of_blocks)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main", 1, 32768 * 8);
    struct profile_sample *sample = vec_last(&profile->samples);

    vec_push(&profile->types, {.name = profile_intern(profile, "double"),
                               .size = 8,
                               .stride = 8,
                               .evidence = profile_intern(profile, "cast")});
    sample->type = profile->types.count;
    sample->min_size = 131073;
    AUTO_SHOWN shown = SHOW(profile, "html", .depth = 0);

    assert_contains(shown.out, "\"[262144 B]\"");
    assert_contains(shown.out, "[\"double\",8,32768,262144,0,\"cast\",\"\",1]");
}

TEST(a_label_stays_within_its_box)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "wide", 1, 1176 - 53);
    build_leak(profile, "parse_header", 1, 53); /* pixels, and so 6 letters */
    AUTO_SHOWN shown = SHOW(profile, "svg", .depth = 0);

    assert_contains(shown.out, ">pars..</text>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_keeps_the_totals_within_any_budget),
        cmocka_unit_test(any_profile_gives_whole_files_in_which_names_are_text),
        cmocka_unit_test(a_lone_stack_is_folded_too),
        cmocka_unit_test(a_page_that_opens_at_the_peak_has_its_threads),
        cmocka_unit_test(a_lone_block_has_its_own_size_and_a_type_its_count_of_blocks),
        cmocka_unit_test(a_label_stays_within_its_box),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
