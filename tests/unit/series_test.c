/* Histories: in files, under --when, and joined from a folder. */
#include "unit.h"

#include <sys/stat.h>

#include "base/units.h"
#include "builder.h"
#include "profile/file/file.h"
#include "profile/moments.h"
#include "scratch.h"

enum {
    MOMENTS = 10 /* in each period, which lasts as many seconds */
};

static struct error err;

/* A model of 5,000 B, and a leak of 100 B a second. Period 2 has a spike too. */
static struct profile *build_period(int64_t window_seconds, int number)
{
    struct profile *profile = build_profile();
    int64_t before = (int64_t)number * MOMENTS;

    profile->is_period = true;
    profile->window_unix_ns = window_seconds * (int64_t)NS_PER_SECOND;
    profile->window_offset_ns = before * NS_PER_SECOND;
    profile->start_unix_ns = profile->window_unix_ns + (int64_t)profile->window_offset_ns;
    profile->duration_ns = MOMENTS * NS_PER_SECOND;
    profile->processes.items->pid = (int32_t)window_seconds;
    build_leak(profile, "main;model", 1, 5000)->metrics.alloc =
        number ? (struct amount){0} : (struct amount){5000, 1};
    build_leak(profile, "main;leak", before + MOMENTS, 100)->metrics.alloc =
        (struct amount){MOMENTS * 100L, MOMENTS};
    if (number == 2)
        build_leak(profile, "main;spike", 1, 900000)->metrics.live = (struct amount){0};
    vec_push(&profile->history, {0, 0, {5000, 1}});
    for (uint32_t moment = 0; moment < MOMENTS; moment++) {
        vec_push(&profile->moments, (moment + 1) * NS_PER_SECOND);
        vec_push(&profile->history,
                 {moment, 1, {(before + moment + 1) * 100, before + moment + 1}});
    }
    return profile;
}

/* Takes the profile. The names do not sort by time. */
static void save_in(const char *folder, struct profile *profile)
{
    AUTO_FREE char *path = xasprintf("%s/%lx.pb.gz", folder, hash_number(profile->start_unix_ns));

    mkdir(folder, 0700);
    if (profile_save(profile, path, &err))
        fail_msg("%s", err.message);
    profile_destroy(profile);
}

static struct profile *must_open(const char *path)
{
    struct profile *profile = profile_open(path, &err);

    if (!profile)
        fail_msg("%s", err.message);
    return profile;
}

#define assert_folded(profile, expected, ...)                                                      \
    do {                                                                                           \
        AUTO_SHOWN shown_ = SHOW(profile, "folded", __VA_ARGS__);                                  \
        assert_string_equal(shown_.out ?: shown_.err.message, expected);                           \
    } while (0)

#define AT(seconds) .has_when = true, .when_ns = (uint64_t)((seconds)*NS_PER_SECOND)

TEST(when_shows_the_nearest_moment_of_a_saved_history)
{
    save_in("one", build_period(1000, 0));
    AUTO_PROFILE struct profile *profile = must_open("one");
    AUTO_SHOWN report = SHOW(profile, "report", AT(2.6)), late = SHOW(profile, "report", AT(11));
    AUTO_SHOWN peak = SHOW(profile, "report", AT(1), .metric = METRIC_PEAK);
    AUTO_SHOWN threads = SHOW(profile, "thread", AT(1));

    assert_folded(profile, "main;leak 300\nmain;model 5000\n", AT(2.6));
    assert_folded(profile, "main;leak 1\nmain;model 1\n", AT(0), .metric = METRIC_LIVE_COUNT);
    assert_contains(report.out, "in 4 blocks, at 3");
    assert_contains(late.err.message, "only 10");
    assert_contains(peak.err.message, "--when is about live blocks");
    assert_contains(threads.err.message, "not kept by thread");
}

TEST(a_profile_without_a_history_has_neither_when_nor_growth)
{
    AUTO_PROFILE struct profile *profile = must_open(TESTS_DIR "/data/format-2.pb.gz");
    AUTO_SHOWN when = SHOW(profile, "report", AT(0));
    AUTO_SHOWN growth = SHOW(profile, "report", .metric = METRIC_GROWTH);

    assert_contains(when.err.message, "no history");
    assert_contains(growth.err.message, "too little history");
}

TEST(a_history_out_of_order_or_too_long_is_refused)
{
    AUTO_PROFILE struct profile *profile = build_period(1000, 0);

    profile->history.items[0].moment = 5;
    assert_int_equal(profile_save(profile, "bad", &err), -1);
    assert_contains(err.message, "out of order");
    vec_grow(&profile->moments, HISTORY_MOMENTS);
    assert_int_equal(profile_save(profile, "bad", &err), -1);
    assert_contains(err.message, "128 moments");
}

TEST(fewer_moments_keep_their_amounts_and_both_ends)
{
    for (uint32_t most = 2; most <= MOMENTS; most++) {
        AUTO_PROFILE struct profile *profile = build_period(most, 0);

        history_keep_moments(profile, most);
        assert_in_range(profile->moments.count, 2, most);
        assert_int_equal(profile->history.count, profile->moments.count + 1);
        assert_int_equal(profile->moments.items[0], NS_PER_SECOND);
        assert_int_equal(*vec_last(&profile->moments), profile->duration_ns);
        for (uint32_t moment = 0; moment < profile->moments.count; moment++) {
            AUTO_FREE struct amount *held = history_held_at(profile, moment);

            assert_int_equal(held[1].count, profile->moments.items[moment] / NS_PER_SECOND);
        }
    }
}

TEST(a_long_series_is_one_small_profile)
{
    for (int number = 0; number < 60; number++)
        save_in("long", build_period(1000, number));
    AUTO_PROFILE struct profile *profile = must_open("long");

    assert_int_equal(profile->duration_ns, 600 * NS_PER_SECOND);
    assert_int_equal(profile->samples.count, 3);
    assert_int_equal(profile->losses.count, 0);
    assert_in_range(profile->moments.count, 100, HISTORY_MOMENTS);
    assert_folded(profile, "main;leak 60000\nmain;model 5000\n", .metric = METRIC_LIVE);
    assert_folded(profile, "main;leak 60000\nmain;model 5000\nmain;spike 900000\n",
                  .metric = METRIC_ALLOC);
    assert_folded(profile, "main;leak 3000\nmain;model 5000\nmain;spike 900000\n",
                  .metric = METRIC_PEAK);
    assert_folded(profile, "main;leak 59900\n", .metric = METRIC_GROWTH);
    for (uint32_t moment = 0; moment < profile->moments.count; moment++) {
        AUTO_FREE struct amount *held = history_held_at(profile, moment);

        assert_int_equal(held[1].count, profile->moments.items[moment] / NS_PER_SECOND);
    }
}

TEST(a_restart_hides_no_growth_and_a_missing_file_is_a_loss)
{
    for (int number = 0; number < 5; number++) {
        save_in("twice", build_period(1000, number));
        if (number != 2)
            save_in("twice", build_period(2000, number));
    }
    AUTO_PROFILE struct profile *profile = must_open("twice");

    assert_folded(profile, "main;leak 9800\n", .metric = METRIC_GROWTH);
    assert_folded(profile, "main;leak 5000\nmain;model 5000\n", .metric = METRIC_LIVE);
    assert_int_equal(profile->losses.count, 1);
    assert_string_equal(profile_text(profile, profile->losses.items->key), "series-gaps");
}

TEST(an_old_series_says_what_it_cannot_show)
{
    for (int64_t number = 1; number <= 3; number++) {
        struct profile *old = build_profile();

        old->start_unix_ns = number * 11 * (int64_t)NS_PER_SECOND;
        old->duration_ns = 10 * NS_PER_SECOND;
        build_leak(old, "main;leak", number, 100);
        save_in("old", old);
    }
    AUTO_PROFILE struct profile *profile = must_open("old");
    AUTO_SHOWN report = SHOW(profile, "report", .metric = METRIC_LIVE);

    assert_folded(profile, "main;leak 600\n", .metric = METRIC_ALLOC);
    assert_folded(profile, "main;leak 300\n", .metric = METRIC_LIVE);
    assert_folded(profile, "main;leak 200\n", AT(21));
    assert_contains(report.out, "2 files began a new window");
    assert_false(profile_has_metric(profile, METRIC_GROWTH));
}

TEST(files_that_counted_differently_are_refused)
{
    struct profile *other = build_period(2000, 0);

    other->min_size = 64;
    save_in("mixed", build_period(1000, 0));
    save_in("mixed", other);
    assert_null(profile_open("mixed", &err));
    assert_contains(err.message, "a folder of its own");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(when_shows_the_nearest_moment_of_a_saved_history),
        cmocka_unit_test(a_profile_without_a_history_has_neither_when_nor_growth),
        cmocka_unit_test(a_history_out_of_order_or_too_long_is_refused),
        cmocka_unit_test(fewer_moments_keep_their_amounts_and_both_ends),
        cmocka_unit_test(a_long_series_is_one_small_profile),
        cmocka_unit_test(a_restart_hides_no_growth_and_a_missing_file_is_a_loss),
        cmocka_unit_test(an_old_series_says_what_it_cannot_show),
        cmocka_unit_test(files_that_counted_differently_are_refused),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
