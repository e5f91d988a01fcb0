/* What selects and merges stacks, seen through the exports. */
#include "unit.h"

#include "base/units.h"
#include "builder.h"
#include "profile/diff.h"

#define assert_folded(profile, wanted, ...)                                                        \
    do {                                                                                           \
        AUTO_SHOWN folded = SHOW(profile, "folded", __VA_ARGS__);                                  \
        assert_string_equal(folded.err.message, "");                                               \
        assert_string_equal(folded.out, wanted);                                                   \
    } while (0)

#define assert_refused(profile, part, ...)                                                         \
    do {                                                                                           \
        AUTO_SHOWN refused = SHOW(profile, "folded", __VA_ARGS__);                                 \
        assert_contains(refused.err.message, part);                                                \
    } while (0)

TEST(folded_merges_sorts_and_drops_zeros)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;a;x", 1, 3);
    build_leak(profile, "main;a2", 1, 5);
    build_leak(profile, "main@a", 1, 7);
    build_leak(profile, "main;a", 1, 10);
    build_leak(profile, "main;empty", 4, 0);
    build_leak(profile, "main;?1f", 1, 11);
    assert_folded(profile, "main;a 17\nmain;a2 5\nmain;a;x 3\nmain;demo+0x1f 11\n", .depth = 0);
    assert_folded(profile, "main src/main.c:7 36\n", .depth = 1, .lines = true);
    assert_folded(profile, "main 9\n", .depth = 1, .metric = METRIC_LIVE_COUNT);
}

TEST(min_percent_keeps_the_total)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;large", 1, 90);
    build_blocks(profile, 1, 1);
    build_leak(profile, "main;small;x", 1, 4);
    build_leak(profile, "main;tiny", 1, 3);
    build_leak(profile, "thread", 1, 2);
    assert_folded(profile,
                  "[others] 2\nmain;[others] 7\nmain;large;[1 x 90 B] 90\nmain;large;[others] 1\n",
                  .sizes = true, .has_min_percent = true, .min_percent = 5);
}

TEST(names_cannot_break_the_formats)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "f", 1, 5);
    profile->frames.items[0].function = profile_intern(profile, "a;b\n\"\xff");
    AUTO_SHOWN json = SHOW(profile, "json", .depth = 0);

    assert_folded(profile, "a:b\\x0a\"\\xff 5\n", .depth = 0);
    assert_contains(json.out, "{\"frames\": [\"a;b\\\\x0a\\\"\\\\xff\"], \"live\": 5,");
}

TEST(allocators_are_not_frames)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;operator new[];operator new@helper", 1, 1);
    build_leak(profile, "main@operator new", 1, 2);
    build_leak(profile, "main;Pool::operator new", 1, 4);
    build_stack(profile, "main;kmalloc;slab_alloc")->allocator_depth = 2;
    build_blocks(profile, 1, 8);
    build_leak(profile, "operator new", 1, 16);
    assert_folded(profile, "[unknown] 16\nmain 11\nmain;Pool::operator new 4\n", .depth = 0);
    assert_folded(profile, "", .focus = ONE("alloc|helper"));
    assert_folded(profile, "", .focus = ONE("^operator new"));
}

TEST(lost_and_cut_stacks_keep_their_bytes)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_stack(profile, "")->root = ROOT_LOST;
    build_blocks(profile, 1, 5);
    build_stack(profile, "deep;leaf")->root = ROOT_TRUNCATED;
    build_blocks(profile, 1, 7);
    assert_folded(profile, "[lost] 5\n[truncated];deep;leaf 7\n", .depth = 0);
    assert_folded(profile, "[lost] 5\n", .focus = ONE("lost"));
}

TEST(leaves_come_after_merging)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    vec_push(&profile->types, {profile_intern(profile, "Cell"), .stride = 16, .header = 8});
    build_leak(profile, "f", 1, 168)->type = 1;
    build_leak(profile, "f", 2, 168)->type = 1;
    build_blocks(profile, 1, 24)->type = 1;
    struct profile_sample *range = build_blocks(profile, 40, 300);

    range->min_size = 257;
    range->max_size = 512;
    range->metrics.live = (struct amount){0};
    assert_folded(profile, "f;[1 x 24 B] 24\nf;[3 x 168 B] 504\n", .sizes = true);
    assert_folded(profile, "f;[31 x Cell] 528\n", .types = true);
    assert_folded(profile,
                  "f;[31 x Cell];[1 x 24 B] 24\nf;[31 x Cell];[3 x 168 B] 504\n"
                  "f;[40 x unknown];[40 x 257-512 B] 12000\n",
                  .types = true, .sizes = true, .metric = METRIC_PEAK);
    range->metrics.live = (struct amount){300, 1};
    assert_folded(profile, "f;[1 x 24 B] 24\nf;[1 x 300 B] 300\nf;[3 x 168 B] 504\n",
                  .sizes = true);
}

TEST(focus_and_ignore_match_any_function)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;load@read;grow", 1, 1);
    build_leak(profile, "main;load;log", 1, 2);
    build_leak(profile, "main;log", 1, 4);
    assert_folded(profile, "main;load;read;grow 1\n", .focus = ONE("^(read|write)$"));
    assert_folded(profile, "main;load;log 2\n", .focus = ONE("load"), .ignore = ONE("gr.w"));
    assert_folded(profile, "", .focus = ONE("src/"));
    assert_refused(profile, "--ignore '(' is not a regular expression", .ignore = ONE("("));
    assert_folded(profile, "",
                  .focus = ONE("[{(]{8}x{1,900}(y\\{9999)+z{900,}[]"
                               "{]{900}"));
    assert_refused(profile, "repeats are written out", .focus = ONE("((a{255}){255}){255}"));
    assert_refused(profile, "repeats are written out", .focus = ONE("[)]{,99}{99,}"));
    assert_refused(profile, "repeats are written out", .focus = ONE("a+++++++++++++"));
}

static struct shown suppressed(const char *text, size_t size)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    AUTO_FCLOSE FILE *file = tmpfile();
    AUTO_FREE char *path = xasprintf("/dev/fd/%d", fileno(file));

    fwrite(text, 1, size, file);
    fflush(file);
    build_leak(profile, "cache_fill", 1, 1);
    build_leak(profile, "my_cache", 1, 2);
    build_leak(profile, "operator[]", 1, 4);
    return SHOW(profile, "folded", .suppress = ONE(path));
}

TEST(suppressions_follow_leak_sanitizer)
{
    static const char *const cases[][2] = {
        {"leak:cache\n", "operator[] 4\n"},
        {"leak:^cache", "my_cache 2\noperator[] 4\n"},
        {"leak:cache$\nleak:r[]", "cache_fill 1\n"},
        {"leak:src/*_fill.c\n", "my_cache 2\noperator[] 4\n"},
        {"leak:bin/demo\n", ""},
        {"\xef\xbb\xbf# ours\r\n\r\n  LEAK: ^my \r\nleak:fill\rleak:nothing\r\n", "operator[] 4\n"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_SHOWN shown = suppressed(cases[i][0], strlen(cases[i][0]));

        assert_string_equal(shown.err.message, "");
        assert_string_equal(shown.out, cases[i][1]);
    }
}

TEST(bad_suppressions_name_the_line)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    AUTO_SHOWN other = suppressed("#\r\nrace:f", 9);
    AUTO_SHOWN empty = suppressed("leak:\n", 6);
    AUTO_SHOWN wide = suppressed("l\0e\0", 4);

    assert_contains(other.err.message, ":2: not a suppression");
    assert_contains(empty.err.message, ":1: 'leak:' needs");
    assert_contains(wide.err.message, "UTF-8");
    assert_refused(profile, "/nowhere/list: No such file", .suppress = ONE("/nowhere/list"));
    assert_refused(profile, "too large", .suppress = ONE("/dev/zero"));
}

TEST(older_goes_by_each_block)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main", 2, 100);
    assert_refused(profile, "ages", .older_ns = 1);
    profile->has_blocks = true;
    vec_push(&profile->blocks, {.age_ns = NS_PER_SECOND, .bytes = 100, .count = 1});
    vec_push(&profile->blocks, {.age_ns = NS_PER_SECOND - 1, .bytes = 100, .count = 1});
    assert_folded(profile, "main;[1 x 100 B] 100\n", .older_ns = NS_PER_SECOND, .sizes = true);
    assert_refused(profile, "live blocks", .older_ns = 1, .metric = METRIC_PEAK);
}

TEST(processes_are_merged_or_apart)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    vec_push(&profile->processes, {101, profile_intern(profile, "worker")});
    build_leak(profile, "main", 1, 1);
    build_stack(profile, "main")->process = 1;
    build_blocks(profile, 1, 2);
    assert_folded(profile, "main 3\n", .depth = 0);
    assert_folded(profile, "[demo, pid 100];main 1\n[worker, pid 101];main 2\n",
                  .by_process = true);
    assert_folded(profile, "main 1\n", .processes = ONE("100"));
    assert_folded(profile, "main 2\n", .processes = ONE("worker"));
    assert_refused(profile, "no process '7'", .processes = ONE("7"));
}

TEST(what_a_profile_lacks_is_refused)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    profile->lacks = LACKS_PEAK | LACKS_SIZES;
    AUTO_SHOWN json = SHOW(profile, "json", .depth = 0);

    assert_contains(json.out, "\"peak\": null");
    assert_refused(profile, "no slab memory", .has_kind = true, .kind = KIND_SLAB);
    assert_refused(profile, "try --metric live", .metric = METRIC_PEAK_COUNT);
    assert_refused(profile, "--sizes", .sizes = true);
}

TEST(diff_matches_runs_at_other_addresses)
{
    AUTO_PROFILE struct profile *before = build_profile(), *after = build_profile();
    struct error err;

    after->modules.items[0].start += 0x7000;
    build_leak(before, "main;?1f", 5, 10);
    build_leak(before, "main;kept", 1, 10);
    build_leak(after, "main;kept", 1, 10);
    build_leak(after, "main;?1f", 2, 10);
    AUTO_PROFILE struct profile *diff = profile_diff(before, after, &err);

    assert_folded(diff, "main;demo+0x1f;[-3 x 10 B] -30\n", .sizes = true);
    after->kinds = 1 << KIND_SLAB;
    assert_null(profile_diff(before, after, &err));
    assert_contains(err.message, "no kind of memory in common");
}

TEST(diff_matches_unnamed_jit_frames)
{
    AUTO_PROFILE struct profile *before = build_profile(), *after = build_profile();
    struct error err;

    before->modules.items[0].origin = after->modules.items[0].origin = MODULE_ANONYMOUS;
    before->modules.items[0].path = profile_intern(before, "anonymous");
    after->modules.items[0].path = profile_intern(after, "anonymous");
    build_leak(before, "main;?1f;?2f;named;?3f", 5, 10);
    build_leak(after, "main;?71f;named;?73f", 6, 10);
    AUTO_PROFILE struct profile *diff = profile_diff(before, after, &err);

    assert_folded(diff, "main;anonymous;named;anonymous 10\n", .depth = 0);
}

TEST(every_view_states_losses_and_sampling)
{
    static const char *const views[] = {"report",      "folded", "json",     "caller",
                                        "alloc",       "size",   "lifetime", "process",
                                        "layout Cell", "type",   "svg",      "html"};
    AUTO_PROFILE struct profile *profile = build_random_profile(1, 1);

    profile->has_blocks = true;
    profile->sample_bytes = 65536;
    vec_push(&profile->losses, {profile_intern(profile, "blocks"), profile_intern(profile, "lost"),
                                profile_intern(profile, "raise --max-allocations"), 1201});
    for (size_t i = 0; i < ARRAY_SIZE(views) * TABLE_FORMAT_COUNT; i++) {
        AUTO_SHOWN shown =
            SHOW(profile, views[i / TABLE_FORMAT_COUNT], .format = i % TABLE_FORMAT_COUNT);
        const char *said = *shown.warnings ? shown.warnings : shown.out;

        assert_contains(said, "1,201 lost; raise --max-allocations\n");
        assert_contains(said, "sampled once per 64 KiB");
    }
    AUTO_SHOWN json = SHOW(profile, "json", .depth = 1);

    assert_contains(json.out, "\"exact\": false,\n  \"losses\": {\"blocks\": 1201},");
}

/* 128 MB of 32-byte blocks give about 1,953 samples: 1.96 / sqrt(1953) is 4.43%. */
TEST(sampling_error_follows_the_sizes)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "small", 4000000, 32);
    build_leak(profile, "large", 1, 100 << 20);
    AUTO_SHOWN exact = SHOW(profile, "json", .depth = 0);

    profile->sample_bytes = 65536;
    AUTO_SHOWN small = SHOW(profile, "folded", .focus = ONE("small"));
    AUTO_SHOWN large = SHOW(profile, "json", .focus = ONE("large"));

    assert_contains(exact.out, "\"exact\": true");
    assert_string_equal(exact.warnings, "");
    assert_contains(small.warnings, "within 5.4 MiB (4.43%)");
    assert_contains(large.out, "\"sampling\": {\"bytes\": 65536, \"margin\": 0}");
}

TEST(one_loss_is_not_a_plural)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    vec_push(&profile->losses,
             {.what = profile_intern(profile, "calls were not seen"), .count = 1});
    AUTO_SHOWN shown = SHOW(profile, "folded", .depth = 0);

    assert_string_equal(shown.warnings, "memscope: warning: in 1 case, calls were not seen\n");
}

TEST(a_profile_without_counts_shows_none)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    struct metrics *metrics = &build_leak(profile, "main", 3, 100)->metrics;

    metrics->live.count = metrics->peak.count = metrics->alloc.count = 0;
    profile->lacks = LACKS_COUNTS;
    AUTO_SHOWN svg = SHOW(profile, "svg", .depth = 0);
    AUTO_SHOWN table = SHOW(profile, "caller", .depth = 0);

    assert_contains(svg.out, "<title>main\n300 B, 100.00%");
    assert_contains(table.out, " main+0x10 |         300 |");
    assert_folded(profile, "main;[100 B] 300\n", .sizes = true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_merges_sorts_and_drops_zeros),
        cmocka_unit_test(min_percent_keeps_the_total),
        cmocka_unit_test(names_cannot_break_the_formats),
        cmocka_unit_test(allocators_are_not_frames),
        cmocka_unit_test(lost_and_cut_stacks_keep_their_bytes),
        cmocka_unit_test(leaves_come_after_merging),
        cmocka_unit_test(focus_and_ignore_match_any_function),
        cmocka_unit_test(suppressions_follow_leak_sanitizer),
        cmocka_unit_test(bad_suppressions_name_the_line),
        cmocka_unit_test(older_goes_by_each_block),
        cmocka_unit_test(processes_are_merged_or_apart),
        cmocka_unit_test(what_a_profile_lacks_is_refused),
        cmocka_unit_test(diff_matches_runs_at_other_addresses),
        cmocka_unit_test(diff_matches_unnamed_jit_frames),
        cmocka_unit_test(every_view_states_losses_and_sampling),
        cmocka_unit_test(sampling_error_follows_the_sizes),
        cmocka_unit_test(one_loss_is_not_a_plural),
        cmocka_unit_test(a_profile_without_counts_shows_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
