/* Windows, marks, peaks, process trees and losses: the commands, on the replay source. */
#include "unit.h"

#include <signal.h>

#include "account/history.h"
#include "base/units.h"
#include "replay.h"
#include "shell/command.h"

#define PAGE 65536UL
#define SITE(name)                                                                                 \
    static void name(void)                                                                         \
    {                                                                                              \
        static volatile int calls;                                                                 \
        calls++;                                                                                   \
    }
#define MALLOC(at, bytes, ...)                                                                     \
    {                                                                                              \
        REPLAY_MALLOC, at, bytes, .site = __VA_ARGS__                                              \
    }
#define FREE(...)                                                                                  \
    {                                                                                              \
        REPLAY_FREE, .address = __VA_ARGS__                                                        \
    }

SITE(cache)
SITE(leak)
SITE(spike)

static struct capture_options options;
static struct session *session;
static struct error err;
static pid_t target;
static FILE *out;
static char *printed;
static size_t printed_size;

static enum status run(const char *line)
{
    AUTO_CALL struct call call;

    if (call_parse_line(&call, line, &err))
        fail_msg("%s: %s", line, err.message);

    enum status status = call_run(session, &call, &err);

    fflush(out);
    return status;
}

static void run_all(const char *const *lines)
{
    for (; *lines; lines++)
        if (run(*lines) != STATUS_DONE)
            fail_msg("%s: %s", *lines, err.message);
}

#define RUN(...) run_all((const char *const[]){__VA_ARGS__, NULL})

/* Each test that needs other options changes them first. */
static void attach(void)
{
    needs_a_real_kernel();
    target = replay_begin(&options);
    out = open_memstream(&printed, &printed_size);
    session = session_create(&options, out, out);
    assert_int_equal(capture_attach(session->capture, target, &err), 0);
}

static int reset(void **state)
{
    (void)state;
    if (session) {
        session_destroy(TAKE(session));
        replay_end(target);
        fclose(out);
        free(TAKE(printed));
    }
    options = (struct capture_options)CAPTURE_OPTIONS_DEFAULT;
    return 0;
}

static struct profile *snapshot(bool held)
{
    return capture_snapshot(session->capture, &(struct snapshot_request){.held = held}, &err);
}

TEST(windows_and_marks_stay_apart)
{
    attach();
    RUN("start one");
    REPLAY(MALLOC(16, 499, cache, .ago_ns = 30 * NS_PER_SECOND), MALLOC(32, 7, cache));
    RUN("mark full");
    REPLAY(FREE(16), FREE(32), MALLOC(48, 1009, leak));
    RUN("assert live == 1009", "mark later", "stop");
    REPLAY(MALLOC(64, 1009, leak));
    RUN("assert live == 1009", "start one");
    REPLAY(FREE(48), MALLOC(80, 3000017, spike), FREE(80));
    RUN("stop", "assert peak == 3000017", "assert live == 0", "use full",
        "assert live == 499 --older 20s", "diff full later", "assert live == 1009 --focus leak",
        "assert live == -506 --focus cache", "list");
    assert_contains(printed, "the earlier 'one' is now 'one.3'");
    assert_contains(printed, "full..later");
}

TEST(a_settled_window_counts_only_frees)
{
    attach();
    RUN("start --at begin", "settle --at done", "stop --at end");
    REPLAY(MALLOC(16, 1, leak), {REPLAY_ENTER, .function = "begin"}, MALLOC(32, 20, cache),
           MALLOC(48, 300, leak), {REPLAY_ENTER, .function = "done"}, FREE(32),
           MALLOC(64, 4000, leak), {REPLAY_ENTER, .function = "end"}, FREE(48));
    /* The window has closed already, and is still what this waits for. */
    RUN("wait", "assert live == 300", "assert alloc == 320");
    assert_contains(printed, "the window settled at done");
}

TEST(a_window_that_never_opened_gives_no_report)
{
    attach();
    RUN("start --at begin");
    REPLAY(MALLOC(16, 1, leak));
    RUN("stop");
    assert_int_equal(run("report"), STATUS_FAILED);
    assert_contains(err.message, "never opened");
}

TEST(each_stack_has_a_share_of_the_peak_and_a_peak_of_its_own)
{
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 100, cache), MALLOC(32, 100, cache), FREE(32), MALLOC(48, 150, spike),
           FREE(48), FREE(16));
    RUN("assert peak == 250", "assert peak == 200 --focus cache", "export folded - --metric peak");
    assert_contains(printed, "cache 100\n");
}

TEST(a_temporary_is_freed_by_its_thread_before_that_allocates_again)
{
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 1, cache), FREE(16), MALLOC(16, 1, leak), MALLOC(32, 1, spike), FREE(16),
           FREE(32, .thread = 1));
    RUN("assert temporary == 1", "assert temporary == 1 --focus cache");
}

static void play_a_tree(void)
{
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 1, cache), {REPLAY_FORK, .space = 2}, FREE(16, .space = 2),
           MALLOC(16, 20, leak, .space = 2), {REPLAY_EXIT, .space = 2}, {REPLAY_FORK, .space = 3},
           MALLOC(16, 5, spike, .space = 3), {REPLAY_EXEC, .size = 4, .space = 3},
           MALLOC(16, 20, leak, .space = 4), {REPLAY_EXIT, .space = 4});
    RUN("assert peak == 21", "assert live == 1", "assert at-exit == 40");
}

TEST(once_the_target_has_exited_live_is_what_all_have_left)
{
    play_a_tree();
    REPLAY({.what = REPLAY_EXIT});
    RUN("assert live == 41", "assert at-exit == 41", "assert peak == 21");

    AUTO_PROFILE struct profile *in_series = snapshot(true);

    assert_int_equal(profile_total(in_series).live.bytes, 1);
    assert_int_equal(vec_last(&in_series->timeline)->live_bytes[KIND_HEAP], 1);
}

TEST(a_daemon_that_is_followed_is_the_target_until_it_exits)
{
    options.children = CHILDREN_ALL;
    play_a_tree();
    REPLAY({REPLAY_FORK, .space = 5}, MALLOC(16, 300, cache, .space = 5), {.what = REPLAY_EXIT});
    RUN("assert live == 300", "assert at-exit == 41");
    REPLAY({REPLAY_EXIT, .space = 5});
    RUN("assert live == 341");
}

TEST(live_is_what_a_killed_target_held)
{
    play_a_tree();
    REPLAY({REPLAY_EXIT, .size = SIGKILL});
    RUN("assert live == 1", "assert at-exit == 41");
}

TEST(lost_blocks_fail_a_budget)
{
    options.max_allocations = 1;
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 1, cache), MALLOC(32, 1, cache));
    assert_int_equal(run("assert live <= 1G"), STATUS_ASSERTION);
    assert_contains(printed, "--max-allocations");
}

TEST(a_lost_stack_fails_only_a_budget_on_stacks)
{
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 1, cache), MALLOC(32, 20, NULL), {REPLAY_LOSE, .size = LOSS_STACKS});
    RUN("assert live == 21");
    assert_int_equal(run("assert live <= 1 --focus cache"), STATUS_ASSERTION);
}

TEST(an_address_that_is_given_out_twice_was_freed_unseen)
{
    attach();
    RUN("start");
    REPLAY(MALLOC(16, 1, cache), MALLOC(16, 20, leak));

    AUTO_PROFILE struct profile *profile = snapshot(false);

    assert_int_equal(profile_total(profile).live.bytes, 20);
    assert_string_equal(profile_text(profile, profile->losses.items->key), "missed-frees");
}

TEST(mappings_follow_a_model_by_pages)
{
    bool mapped[80] = {0};
    int64_t live = 0, peak = 0;
    uint64_t seed = 1;

    attach();
    RUN("start");
    for (int step = 0; step < 5000; step++) {
        uint64_t first = 1 + next_random(&seed) % 64, count = 1 + next_random(&seed) % 12;
        bool maps = next_random(&seed) % 2;

        REPLAY({maps ? REPLAY_MMAP : REPLAY_MUNMAP, first * PAGE, count * PAGE, .site = cache});
        memset(mapped + first, maps, count);
        live = 0;
        for (size_t page = 0; page < ARRAY_SIZE(mapped); page++)
            live += mapped[page] * PAGE;
        peak = live > peak ? live : peak;
    }

    AUTO_FREE char *of_live = xasprintf("assert live == %ld --kind mmap", live);
    AUTO_FREE char *of_peak = xasprintf("assert peak == %ld --kind mmap", peak);

    RUN(of_live, of_peak);
}

TEST(an_unmap_that_is_reported_late_spares_the_next_owner)
{
    attach();
    RUN("start");
    REPLAY({REPLAY_MMAP, PAGE, 2 * PAGE, cache, .ago_ns = 20 * NS_PER_SECOND},
           {REPLAY_MMAP, PAGE, 100, .site = leak},
           {REPLAY_MUNMAP, PAGE, 2 * PAGE, .ago_ns = 10 * NS_PER_SECOND});
    RUN("assert live == 100 --kind mmap");
}

static struct metrics end_period(void)
{
    AUTO_PROFILE struct profile *profile = capture_snapshot(
        session->capture, &(struct snapshot_request){.ends_period = true, .held = true}, &err);

    return profile_total(profile);
}

TEST(a_period_has_all_that_is_held_and_its_own_allocations_and_peak)
{
    static const int64_t expected[][3] = {{20, 320, 320}, {20, 20, 0}, {21, 70, 51}, {0, 21, 0}};
    struct metrics periods[4];

    attach();
    RUN("start");
    REPLAY(MALLOC(16, 20, cache), MALLOC(32, 300, spike), FREE(32));
    periods[0] = end_period();
    periods[1] = end_period();
    REPLAY(MALLOC(32, 50, spike), FREE(32), MALLOC(48, 1, leak));
    periods[2] = end_period();
    REPLAY(FREE(16), FREE(48));
    periods[3] = end_period();
    for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
        assert_int_equal(periods[i].live.bytes, expected[i][0]);
        assert_int_equal(periods[i].peak.bytes, expected[i][1]);
        assert_int_equal(periods[i].alloc.bytes, expected[i][2]);
    }
    RUN("assert alloc == 371");
}

TEST(a_history_stays_within_its_bounds_and_exact_at_each_moment)
{
    struct history history = {0};
    uint64_t start = kernel_now() - 5000;
    int64_t live[3] = {0};
    size_t step = 0;

    for (int64_t time = 0; time < 5000; time++) {
        for (int stack = 0; stack < 3; stack++)
            history_hold(&history, stack, 8, (struct sum){1 + time * stack % 7, 1});
        history_end_moment(&history, start + time, 0);
        assert_true(history.moments.count < HISTORY_MOMENTS);
    }
    assert_int_equal(*vec_last(&history.moments), start + 4999);
    for (uint32_t moment = 0; moment < history.moments.count; moment++) {
        for (; step < history.steps.count && history.steps.items[step].moment == moment; step++)
            live[history.steps.items[step].row] += history.steps.items[step].change.bytes;
        for (int stack = 0; stack < 3; stack++)
            assert_int_equal(live[stack], 1 + (history.moments.items[moment] - start) * stack % 7);
    }
    history_deinit(&history);
}

#define WINDOW_TEST(name) cmocka_unit_test_setup_teardown(name, reset, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WINDOW_TEST(windows_and_marks_stay_apart),
        WINDOW_TEST(a_settled_window_counts_only_frees),
        WINDOW_TEST(a_window_that_never_opened_gives_no_report),
        WINDOW_TEST(each_stack_has_a_share_of_the_peak_and_a_peak_of_its_own),
        WINDOW_TEST(a_temporary_is_freed_by_its_thread_before_that_allocates_again),
        WINDOW_TEST(once_the_target_has_exited_live_is_what_all_have_left),
        WINDOW_TEST(a_daemon_that_is_followed_is_the_target_until_it_exits),
        WINDOW_TEST(live_is_what_a_killed_target_held),
        WINDOW_TEST(lost_blocks_fail_a_budget),
        WINDOW_TEST(a_lost_stack_fails_only_a_budget_on_stacks),
        WINDOW_TEST(an_address_that_is_given_out_twice_was_freed_unseen),
        WINDOW_TEST(mappings_follow_a_model_by_pages),
        WINDOW_TEST(an_unmap_that_is_reported_late_spares_the_next_owner),
        WINDOW_TEST(a_period_has_all_that_is_held_and_its_own_allocations_and_peak),
        cmocka_unit_test(a_history_stays_within_its_bounds_and_exact_at_each_moment),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
