#include "unit.h"

#include "builder.h"
#include "profile/diff.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"

static const char *after_titles(const char *report)
{
    const char *titles = strstr(report, "  Function\n");

    assert_non_null(titles);
    return strchr(titles, '\n') + 1;
}

static struct profile *small_program(void)
{
    struct profile *profile = build_profile();

    build_leak(profile, "start;main;load;parse@grow", 3, 2000);
    build_leak(profile, "start;main;load", 1, 1000);
    build_leak(profile, "start;main;index;grow", 10, 295);
    build_leak(profile, "start;main;log", 1, 30);
    build_leak(profile, "start;main;getenv", 1, 20);
    return profile;
}

TEST(tree_folds_chains_and_sums_the_rest)
{
    AUTO_PROFILE struct profile *profile = small_program();
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_TREE);

    assert_contains(shown.out, "Live:       10,000 B (9.8 KiB) in 16 blocks\n");
    assert_string_equal(after_titles(shown.out), "100.00%  10,000     16  start > main\n"
                                                 " 70.00%   7,000      4  |-load\n"
                                                 " 10.00%   1,000      1  | |-[self]\n"
                                                 " 60.00%   6,000      3  | > parse > grow\n"
                                                 " 29.50%   2,950     10  |-index > grow\n"
                                                 "  0.50%      50      2  `-[2 others]\n");
}

TEST(small_branches_off_a_chain_come_last)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;run;?1a;?2b;left", 1, 600);
    build_leak(profile, "main;run;?1a;?2b;right", 1, 395);
    build_leak(profile, "main;run;log", 1, 3);
    build_leak(profile, "main", 1, 2);
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_TREE);

    assert_string_equal(after_titles(shown.out),
                        "100.00%  1,000      4  main\n"
                        " 99.80%    998      3  > run\n"
                        " 99.50%    995      2  > demo+0x1a > +0x2b\n"
                        " 60.00%    600      1  |-left\n"
                        " 39.50%    395      1  |-right\n"
                        "  0.50%      5      2  `-[2 others on the way]\n");
}

TEST(threshold_includes_its_own_value)
{
    AUTO_PROFILE struct profile *profile = small_program();
    AUTO_SHOWN shown = SHOW(profile, "report", .has_min_percent = true, .min_percent = 0.3);

    assert_contains(shown.out, "|-log\n  0.20%      20      1  `-[1 other]\n");
}

TEST(callers_begin_at_the_allocation)
{
    AUTO_PROFILE struct profile *profile = small_program();
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_CALLERS, .depth = 3);

    assert_string_equal(after_titles(shown.out), " 89.50%   8,950     13  grow\n"
                                                 " 60.00%   6,000      3  |-parse < load\n"
                                                 " 29.50%   2,950     10  `-index < main\n"
                                                 " 10.00%   1,000      1  load < main < start\n"
                                                 "  0.50%      50      2  [2 others]\n");
}

TEST(flat_counts_a_recursive_function_once)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;walk;visit;walk", 1, 300);
    build_leak(profile, "main;walk;visit", 1, 100);
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_FLAT, .depth = 1);

    assert_string_equal(after_titles(shown.out), " 75.00%    300  100.00%    400  walk\n"
                                                 " 25.00%    100  100.00%    400  visit\n"
                                                 "  0.00%      0  100.00%    400  main\n");
}

TEST(recursion_is_folded_without_losing_a_name)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;eval;call;eval;call;eval;call;eval;box", 1, 100);
    build_leak(profile, "main;eval;call;eval;box", 1, 100);
    build_leak(profile, "main;down;down;down;leaf", 1, 100);
    AUTO_SHOWN tree = SHOW(profile, "report", .width = 100);
    AUTO_SHOWN stacks = SHOW(profile, "report", .view = REPORT_STACKS);

    assert_contains(tree.out, "200      2  |-eval (recursive) > call > eval > box\n");
    assert_contains(tree.out, "100      1  `-down (recursive) > leaf\n");
    assert_contains(stacks.out, "down (3 times) [demo]\n");
}

TEST(diff_shows_changes_that_cancel)
{
    AUTO_PROFILE struct profile *before = build_profile(), *after = build_profile();
    struct error err;

    build_leak(before, "main;old", 2, 500);
    build_leak(before, "main;same", 1, 9000);
    build_leak(after, "main;same", 1, 9000);
    build_leak(after, "main;young", 1, 1000);
    AUTO_PROFILE struct profile *diff = profile_diff(before, after, &err);
    AUTO_SHOWN shown = SHOW(diff, "report", .view = REPORT_TREE);

    assert_string_equal(after_titles(shown.out), "   0.00%       0     -1  main\n"
                                                 " -50.00%  -1,000     -2  |-old\n"
                                                 " +50.00%  +1,000     +1  `-young\n");
}

TEST(summary_names_other_kinds_and_advises_when_empty)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main", 1, 100)->metrics.live = (struct amount){0};
    build_stack(profile, "main;map")->kind = KIND_MMAP;
    build_blocks(profile, 2, 4096);
    profile->resident_bytes = 1 << 20;
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_TREE);

    assert_contains(shown.out, "mmap: 8 KiB live, 8 KiB peak, 8 KiB allocated\n");
    assert_contains(shown.out, "1 MiB when last seen, beside 8 KiB tracked and live\n");
    assert_contains(shown.out,
                    "No live heap bytes. To see memory that was freed, use --metric peak");
}

TEST(escapes_are_ours_and_only_when_asked)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;\033[2J\n", 1, 100);
    profile->command = profile_intern(profile, "demo \033[2J");
    AUTO_SHOWN plain = SHOW(profile, "report", .lines = true);
    AUTO_SHOWN coloured = SHOW(profile, "report", .colour = true);

    assert_null(strchr(plain.out, '\033'));
    assert_contains(plain.out, "main main.c:7 > \\x1b[2J\\x0a");
    assert_contains(coloured.out, "\033[0m");
    assert_null(strstr(coloured.out, "\033[2J"));
}

TEST(names_shorten_by_steps)
{
    static const char nested[] = "ns::in::Map<Key<a, b>, std::less<K> >::find(int, char)";
    static const struct {
        const char *name;
        size_t room;
        const char *wanted;
    } cases[] = {
        {nested, 80, "ns::in::Map<Key<a, b>,...>::find(int, char)"},
        {nested, 36, "ns::in::Map<Key<a, b>,...>::find()"},
        {nested, 20, "in::Map<>::find()"},
        {"std::operator<< <char, traits>", 80, "std::operator<< <char,...>"},
        {"Less<SomeLongArgument>::operator<", 20, "Less<>::operator<"},
        {"Ptr<SomeLongArgument>::operator->", 20, "Ptr<>::operator->"},
        {"<alloc::vec::Vec<SomeLongArgument> as Clone>::clone", 40,
         "<alloc::vec::Vec<> as Clone>::clone"},
        {"a_very_long_function_name_in_c", 14, "a_ve..ame_in_c"},
        {"ääääääääääääääöööööööö", 14, "ääää..öööööööö"},
        {"x<b, unbalanced", 80, "x<b, unbalanced"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = short_name(cases[i].name, cases[i].room);

        assert_string_equal(name, cases[i].wanted);
    }
}

TEST(types_keep_the_users_arguments)
{
    static const char node[] =
        "[4 x std::pair<const std::__cxx11::basic_string<char, std::char_traits<char>, "
        "std::allocator<char> >, std::shared_ptr<Order> > in std::__detail::_Hash_node]";
    AUTO_FREE char *tidied = short_type(node, 60), *cut = short_type(node, 48);

    assert_string_equal(tidied, "[4 x pair<const string, shared_ptr<Order>> in _Hash_node]");
    assert_string_equal(cut, "[4 x pair<const string, shared_ptr<Order>> in..]");
}

TEST(runs_in_the_standard_library_keep_their_ends)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;std::a;std::b;std::c;std::d;mine;std::e;std::f", 1, 100);
    AUTO_SHOWN folded = SHOW(profile, "report", .width = 200);
    AUTO_SHOWN full = SHOW(profile, "report", .width = 200, .full_names = true);

    assert_contains(folded.out, "main > std::a > ... > std::d > mine > std::e > std::f\n");
    assert_contains(full.out, "std::a > std::b > std::c > std::d");
}

TEST(any_name_can_be_made_to_fit)
{
    static const char *const parts[] = {"<",  ">",  "(",        ")",  ",", " ",
                                        "::", "ab", "operator", "->", "é"};

    for (uint64_t seed = 0, round = 0; round < 20011; round++) {
        char name[512] = "", *end = name;
        size_t room = 12 + next_random(&seed) % 30;

        for (size_t length = next_random(&seed) % 60; length; length--)
            end = stpcpy(end, parts[next_random(&seed) % ARRAY_SIZE(parts)]);
        AUTO_FREE char *fitted = short_name(name, room), *type = short_type(name, room);

        assert_in_range(text_width(fitted), 0, room);
        assert_in_range(text_width(type), 0, room);
    }
}

TEST(numbers_read_well)
{
    assert_string_equal(format_count(INT64_MIN, false).text, "-9,223,372,036,854,775,808");
    assert_string_equal(format_count(999, true).text, "+999");
    assert_string_equal(format_size(1048575, false).text, "1.0 MiB");
    assert_string_equal(format_duration(999999999).text, "1 s");
    assert_string_equal(format_duration(7500000000000).text, "2 h 5 min");
}

TEST(stacks_name_each_module_once)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "?1f;demo_open", 1, 100);
    AUTO_SHOWN shown = SHOW(profile, "report", .view = REPORT_STACKS);

    assert_contains(shown.out, " demo_open [demo]\n");
    assert_contains(shown.out, " demo+0x1f\n");
}

TEST(a_frame_in_a_kernel_module_carries_its_name)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "probe", 1, 64);
    profile->modules.items[0].origin = MODULE_KERNEL;
    for (enum report_view view = 0; view <= REPORT_STACKS; view++) {
        profile->modules.items[0].path = profile_intern(profile, "leaky");
        AUTO_SHOWN module = SHOW(profile, "report", .view = view);

        profile->modules.items[0].path = profile_intern(profile, KERNEL_PATH);
        AUTO_SHOWN core = SHOW(profile, "report", .view = view);

        assert_non_null(strstr(module.out, " probe [leaky]\n"));
        assert_int_equal(!!strstr(core.out, " probe\n"), view != REPORT_STACKS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_folds_chains_and_sums_the_rest),
        cmocka_unit_test(small_branches_off_a_chain_come_last),
        cmocka_unit_test(threshold_includes_its_own_value),
        cmocka_unit_test(callers_begin_at_the_allocation),
        cmocka_unit_test(flat_counts_a_recursive_function_once),
        cmocka_unit_test(recursion_is_folded_without_losing_a_name),
        cmocka_unit_test(diff_shows_changes_that_cancel),
        cmocka_unit_test(summary_names_other_kinds_and_advises_when_empty),
        cmocka_unit_test(escapes_are_ours_and_only_when_asked),
        cmocka_unit_test(names_shorten_by_steps),
        cmocka_unit_test(types_keep_the_users_arguments),
        cmocka_unit_test(runs_in_the_standard_library_keep_their_ends),
        cmocka_unit_test(any_name_can_be_made_to_fit),
        cmocka_unit_test(numbers_read_well),
        cmocka_unit_test(stacks_name_each_module_once),
        cmocka_unit_test(a_frame_in_a_kernel_module_carries_its_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
