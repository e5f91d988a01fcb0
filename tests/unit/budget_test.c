#include "unit.h"

#include <math.h>

#include "builder.h"
#include "profile/diff.h"
#include "views/model/bounds.h"
#include "views/text/budget.h"

#define MIB (INT64_C(1) << 20)

static char finding[1024], warned[1024];

static int check(const struct profile *profile, struct budget budget, struct view_options options)
{
    memset(warned, 0, sizeof(warned));

    AUTO_FCLOSE FILE *warnings = fmemopen(warned, sizeof(warned) - 1, "w");
    AUTO_FREE char *text = NULL;
    struct error err;
    int proved = budget_set_options(&budget, &options, &err)
                     ?: budget_check(&budget, profile, &options, warnings, &text, &err);

    snprintf(finding, sizeof(finding), "%s", proved < 0 ? err.message : text);
    return proved;
}

#define CHECK(profile, subject, comparison, limit, ...)                                            \
    check(profile, (struct budget){subject, COMPARE_##comparison, limit},                          \
          (struct view_options){.width = 80, __VA_ARGS__})

static struct bounds bounds(const struct profile *profile, enum metric metric, const char *focus)
{
    struct view_options options = {.focus = {&focus, focus != NULL}};
    struct error err;
    AUTO_SELECTION struct selection *selection = selection_create(profile, &options, &err);

    return bounds_of(selection, metric);
}

static void assert_bounds(struct bounds found, int64_t least, int64_t most)
{
    assert_int_equal(found.least, least);
    assert_int_equal(found.most, most);
}

/* Blocks that were held together, and freed before the overall peak. */
static struct profile_sample *build_spike(struct profile *profile, const char *names, int64_t count,
                                          uint64_t size)
{
    struct profile_sample *sample = build_leak(profile, names, count, size);

    sample->own_peak_least = sample->own_peak_most = sample->metrics.alloc;
    sample->metrics.live = sample->metrics.peak = (struct amount){0};
    return sample;
}

static struct profile *two_peaks(void)
{
    struct profile *profile = build_profile();

    build_spike(profile, "main;parse;tokens", 3, 10 * MIB)->metrics.alloc.bytes *= 5;
    build_spike(profile, "main;parse;nodes", 2, 10 * MIB);
    build_leak(profile, "main;render", 1, 100 * MIB);
    return profile;
}

TEST(an_exact_total_decides_every_comparison)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    static const char wanted[COMPARISON_COUNT][4] = {"001", "011", "010", "110", "100"};

    build_leak(profile, "main", 1, 7);
    for (enum comparison comparison = 0; comparison < COMPARISON_COUNT; comparison++)
        for (int i = 0; i < 3; i++)
            assert_int_equal(check(profile, (struct budget){METRIC_LIVE, comparison, 6 + i},
                                   (struct view_options){0}),
                             wanted[comparison][i] - '0');
    assert_string_equal(finding, "live is 7");
}

TEST(a_loss_fails_the_budgets_that_it_could_change)
{
    static const struct {
        const char *key;
        int plain, filtered, resident;
    } cases[] = {
        {"pointers", 1, 1, 1},     {"truncated", 1, 0, 1},  {"unwinding", 1, 0, 1},
        {"stack-events", 1, 0, 1}, {"stacks", 1, 0, 1},     {"blocks", 0, 0, 1},
        {"children", 0, 0, 0},     {"unheard-of", 0, 0, 0}, {"python-frames", 1, 0, 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_PROFILE struct profile *profile = two_peaks();

        profile->resident_peak_bytes = MIB;
        vec_push(&profile->losses, {profile_intern(profile, cases[i].key), .count = 1});
        assert_int_equal(CHECK(profile, METRIC_LIVE, LESS, 999 * MIB), cases[i].plain);
        assert_int_equal(CHECK(profile, BUDGET_RESIDENT_PEAK, EQUAL, MIB), cases[i].resident);
        assert_int_equal(CHECK(profile, METRIC_LIVE, LESS, 999 * MIB, .ignore = ONE("x")),
                         cases[i].filtered);
        assert_int_equal(strstr(finding, "data was lost") == NULL, cases[i].filtered);
        assert_int_equal(CHECK(profile, METRIC_LIVE, LESS, 999 * MIB, .processes = ONE("demo")),
                         cases[i].plain && strcmp(cases[i].key, "stack-events") != 0);
    }
}

TEST(unscaled_sampling_proves_nothing_and_chosen_sizes_are_named)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    profile->min_size = 64;
    assert_int_equal(CHECK(profile, METRIC_LIVE_COUNT, EQUAL, 1), 1);
    assert_string_equal(finding, "live-count is 1, counting only blocks of 64 B or more");
    profile->sample_every = 2;
    assert_int_equal(CHECK(profile, METRIC_LIVE_COUNT, EQUAL, 1), 0);
    assert_contains(finding, "-s left allocations out");
}

TEST(what_slab_holds_proves_no_lower_bound)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    profile->kinds = 1 << KIND_SLAB;
    build_stack(profile, "main")->kind = KIND_SLAB;
    build_blocks(profile, 1, 64);
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_MOST, 64), 1);
    assert_int_equal(CHECK(profile, METRIC_ALLOC, AT_LEAST, 64), 1);
    assert_int_equal(CHECK(profile, METRIC_LIVE_COUNT, EQUAL, 1), 0);
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_LEAST, 64), 0);
    assert_contains(finding, "can be too high");
}

TEST(a_heap_budget_must_hold_with_pythons_arenas_too)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    profile->kinds = 1 << KIND_HEAP | 1 << KIND_MMAP;
    profile->omits_python_objects = true;
    build_stack(profile, "main");
    build_blocks(profile, 1, 2 * MIB);
    build_stack(profile, "other")->kind = KIND_MMAP;
    build_blocks(profile, 7, MIB);
    build_blocks(profile, 1, 8 * MIB);
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_MOST, 2 * MIB), 1);
    vec_push(&profile->modules, {.path = profile_intern(profile, PYTHON_PATH)});
    assert_int_equal(CHECK(profile, METRIC_LIVE, LESS, 9 * MIB), 0);
    assert_contains(finding, "in arenas of 7 MiB; add --python-objects");
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_MOST, 9 * MIB), 1);
    assert_int_equal(
        CHECK(profile, METRIC_LIVE, LESS, 9 * MIB, .focus = {&(const char *){"main"}, 1}), 0);
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_LEAST, 2 * MIB), 1);
    assert_int_equal(CHECK(profile, METRIC_LIVE_COUNT, AT_MOST, 1000), 0);
    assert_contains(warned, "small objects are not in this total");
    profile->omits_python_objects = false;
    assert_int_equal(CHECK(profile, METRIC_LIVE, AT_MOST, 2 * MIB), 0);
    assert_contains(finding, "may have undone --python-objects");
    assert_null(strstr(warned, "Python"));
}

TEST(a_filtered_peak_is_the_stacks_own)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    assert_bounds(bounds(profile, METRIC_PEAK, "tokens"), 30 * MIB, 30 * MIB);
    assert_bounds(bounds(profile, METRIC_PEAK, "parse"), 30 * MIB, 50 * MIB);
    assert_bounds(bounds(profile, METRIC_PEAK, "nodes|render"), 100 * MIB, 100 * MIB);
    assert_bounds(bounds(profile, METRIC_PEAK_COUNT, "parse"), 3, 5);
    assert_bounds(bounds(profile, METRIC_PEAK_COUNT, "main"), 1, 1);
    assert_int_equal(CHECK(profile, METRIC_PEAK, AT_MOST, 50 * MIB, .focus = ONE("parse")), 1);
    assert_int_equal(CHECK(profile, METRIC_PEAK, AT_LEAST, 30 * MIB, .focus = ONE("parse")), 1);
    assert_int_equal(CHECK(profile, METRIC_PEAK, MORE, 30 * MIB, .focus = ONE("parse")), 0);
    assert_int_equal(CHECK(profile, METRIC_PEAK, EQUAL, 40 * MIB, .focus = ONE("parse")), 0);
    assert_contains(finding, "between 31457280 (30 MiB) and 52428800 (50 MiB)");
    assert_contains(finding, "does not prove it");
    assert_int_equal(CHECK(profile, METRIC_PEAK, LESS, MIB, .focus = ONE("parse")), 0);
    assert_null(strstr(finding, "does not prove it"));
}

TEST(without_own_peaks_the_bounds_are_one_block_and_all_of_them)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    vec_each (sample, &profile->samples)
        sample->own_peak_least = sample->own_peak_most = (struct amount){0};
    assert_bounds(bounds(profile, METRIC_PEAK, "nodes"), 10 * MIB, 20 * MIB);
    assert_bounds(bounds(profile, METRIC_PEAK, "parse"), 10 * MIB, 100 * MIB);
}

TEST(what_exited_processes_left_was_not_held_at_once)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    vec_push(&profile->processes, {101, 0});
    for (size_t i = 0; i < 2; i++)
        profile->samples.items[i].metrics.live = profile->samples.items[i].own_peak_most;
    assert_bounds(bounds(profile, METRIC_PEAK, "parse"), 50 * MIB, 50 * MIB);
    profile->live_is_left = true;
    assert_bounds(bounds(profile, METRIC_PEAK, "parse"), 30 * MIB, 50 * MIB);
}

TEST(a_diff_subtracts_the_bounds_of_its_sides)
{
    AUTO_PROFILE struct profile *before = two_peaks(), *after = two_peaks();
    struct error err;

    before->resident_peak_bytes = after->resident_peak_bytes = MIB;
    after->samples.items[1].own_peak_least.bytes = after->samples.items[1].own_peak_most.bytes =
        27 * MIB;
    AUTO_PROFILE struct profile *diff = profile_diff(before, after, &err);

    assert_bounds(bounds(diff, METRIC_PEAK, "nodes"), 7 * MIB, 7 * MIB);
    assert_bounds(bounds(diff, METRIC_PEAK, "parse"), -20 * MIB, 27 * MIB);
    assert_int_equal(CHECK(diff, BUDGET_RESIDENT_PEAK, EQUAL, 0), 1);
}

TEST(a_sampled_total_has_a_margin_unless_its_blocks_are_large)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    profile->sample_bytes = MIB;
    build_leak(profile, "main;large", 1, 200 * MIB);
    build_leak(profile, "main;small", 100 * MIB / 16, 16);
    build_stack(profile, "main;mapped")->kind = KIND_MMAP;
    build_blocks(profile, 1, 4096);
    assert_bounds(bounds(profile, METRIC_LIVE, "none"), 0, 9 * MIB);
    assert_bounds(bounds(profile, METRIC_LIVE, "large"), 200 * MIB, 209 * MIB);
    assert_int_equal(lround((double)bounds(profile, METRIC_LIVE, "small").least / MIB), 70);
    assert_int_equal(lround((double)bounds(profile, METRIC_LIVE, "small").most / MIB), 135);
    assert_int_equal(CHECK(profile, METRIC_LIVE, EQUAL, 4096, .has_kind = true, .kind = KIND_MMAP),
                     1);
    assert_int_equal(CHECK(profile, METRIC_PEAK, AT_MOST, 340 * MIB), 1);
    profile->peak_ceiling = 320 * MIB;
    profile->samples.items[1].own_peak_most.bytes = 120 * MIB;
    assert_int_equal(CHECK(profile, METRIC_PEAK, AT_MOST, 340 * MIB), 0);
    assert_contains(finding, "--sample-bytes");
}

/* Three standard errors should miss about 3 times in 1,000. */
TEST(sampled_bounds_hold_the_truth)
{
    uint64_t seed = 1;
    int misses = 0;

    for (int round = 0; round < 1000; round++) {
        AUTO_PROFILE struct profile *profile = build_profile();
        int64_t size = 64 << next_random(&seed) % 8, blocks = next_random(&seed) % 500, hits = 0;
        double chance = -expm1(-(double)size / 4096);

        profile->sample_bytes = 4096;
        for (int64_t i = 0; i < blocks; i++)
            hits += next_random(&seed) % 1000000 < chance * 1000000;
        build_leak(profile, "main", llround(hits / chance), size);
        struct bounds found = bounds(profile, METRIC_LIVE, NULL);

        misses += blocks * size < found.least || blocks * size > found.most;
    }
    assert_in_range(misses, 0, 6);
}

TEST(the_resident_peak_is_known_or_an_error)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    assert_int_equal(CHECK(profile, BUDGET_RESIDENT_PEAK, LESS, MIB), -1);
    assert_contains(finding, "does not have the resident peak");
    profile->resident_peak_bytes = 3 * MIB;
    assert_int_equal(CHECK(profile, BUDGET_RESIDENT_PEAK, LESS, MIB), 0);
    assert_string_equal(finding, "resident-peak is 3145728 (3 MiB)");
    assert_int_equal(CHECK(profile, BUDGET_RESIDENT_PEAK, MORE, MIB, .focus = ONE("parse")), -1);
    assert_contains(finding, "no filter");
}

TEST(the_summary_says_how_the_target_ended_and_what_it_left)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    profile->ended = (struct profile_ending){ENDED_BY_SIGNAL, 9, true};
    profile->left_running = profile_intern(profile, "sleep (7)");
    profile->resident_peak_bytes = 120 * MIB;
    profile->samples.items[0].metrics.at_exit = (struct amount){5, 1};
    AUTO_SHOWN killed = SHOW(profile, "report", .focus = ONE("parse"));
    AUTO_SHOWN json = SHOW(profile, "json", .width = 80);

    assert_contains(killed.out, "Ended:      by signal 9 (SIGKILL): the kernel ran out of memory");
    assert_contains(killed.out, "Running:    sleep (7) outlived the target\n");
    assert_contains(killed.out, "At exit:    5 B in 1 block\n");
    assert_contains(killed.out, "Own peak:   30 MiB to 50 MiB, when the chosen stacks");
    assert_contains(killed.out, "Resident:   120 MiB at its peak\n");
    assert_contains(json.out, "\"resident_peak_bytes\": 125829120,\n"
                              "  \"ended\": {\"signal\": 9, \"oom\": true},");
    profile->ended = (struct profile_ending){.how = ENDED_BY_EXIT};
    profile->live_is_left = true;
    AUTO_SHOWN exited = SHOW(profile, "report", .width = 80);

    assert_contains(exited.out, "in 1 block, left at exit\n");
    assert_false(strstr(exited.out, "Ended") || strstr(exited.out, "At exit") ||
                 strstr(exited.out, "Own peak"));
}

TEST(the_summary_gives_growth_that_the_window_did_not_see)
{
    AUTO_PROFILE struct profile *profile = two_peaks();

    profile->resident_growth = 150 * MIB;
    AUTO_SHOWN overhead = SHOW(profile, "report", .focus = ONE("parse"));

    profile->resident_growth = 300 * MIB;
    AUTO_SHOWN unseen = SHOW(profile, "report", .width = 200);

    profile->max_size = 100 * MIB;
    AUTO_SHOWN chosen_sizes = SHOW(profile, "report", .width = 200);

    assert_null(strstr(overhead.out, "Untracked"));
    assert_contains(unseen.out,
                    "Untracked:  resident memory grew by 300 MiB, which is 200 MiB more");
    assert_null(strstr(chosen_sizes.out, "Untracked"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exact_total_decides_every_comparison),
        cmocka_unit_test(a_loss_fails_the_budgets_that_it_could_change),
        cmocka_unit_test(unscaled_sampling_proves_nothing_and_chosen_sizes_are_named),
        cmocka_unit_test(what_slab_holds_proves_no_lower_bound),
        cmocka_unit_test(a_heap_budget_must_hold_with_pythons_arenas_too),
        cmocka_unit_test(a_filtered_peak_is_the_stacks_own),
        cmocka_unit_test(without_own_peaks_the_bounds_are_one_block_and_all_of_them),
        cmocka_unit_test(what_exited_processes_left_was_not_held_at_once),
        cmocka_unit_test(a_diff_subtracts_the_bounds_of_its_sides),
        cmocka_unit_test(a_sampled_total_has_a_margin_unless_its_blocks_are_large),
        cmocka_unit_test(sampled_bounds_hold_the_truth),
        cmocka_unit_test(the_resident_peak_is_known_or_an_error),
        cmocka_unit_test(the_summary_says_how_the_target_ended_and_what_it_left),
        cmocka_unit_test(the_summary_gives_growth_that_the_window_did_not_see),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
