/* --from, --skip and --own, and frames that have no name. */
#include "unit.h"

#include "builder.h"
#include "profile/diff.h"

#define expect_folded(profile, expected, ...)                                                      \
    do {                                                                                           \
        AUTO_SHOWN shown_ = SHOW(profile, "folded", __VA_ARGS__);                                  \
                                                                                                   \
        assert_string_equal(shown_.out, expected);                                                 \
    } while (0)

/* Moves every location of a function to another module. */
static void place(struct profile *profile, const char *function, const char *path)
{
    vec_push(&profile->modules, {.path = profile_intern(profile, path)});
    vec_each (location, &profile->locations)
        if (location->symbol == profile_intern(profile, function))
            location->module = profile->modules.count - 1;
}

TEST(from_takes_the_outermost_match_inlined_or_not)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main@walk@visit;walk;grow", 1, 100);
    build_leak(profile, "main;other", 1, 20);
    build_stack(profile, "deep;walk")->root = ROOT_TRUNCATED;
    build_blocks(profile, 1, 3);
    expect_folded(profile, "walk 3\nwalk;visit;walk;grow 100\n", .from = ONE("^walk$"));
    expect_folded(profile, "[truncated];deep;walk 3\n", .from = ONE("truncated"));
    AUTO_SHOWN report = SHOW(profile, "report", .from = ONE("^walk$"));

    assert_contains(report.out, "Left out:   20 B in 1 block");
}

TEST(skipped_frames_charge_their_callers_and_no_bytes_vanish)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main;load@xstrdup;xmalloc", 1, 100);
    build_leak(profile, "main;xcall@load", 1, 20);
    build_leak(profile, "xinit;xmalloc", 1, 3);
    expect_folded(profile, "[skipped] 3\nmain;load 120\n", .skip = ONE("^x"));
    expect_folded(profile, "load 120\n", .skip = ONE("^x"), .from = ONE("load"));
    expect_folded(profile, "main;load 100\n", .skip = ONE("^x"), .focus = ONE("xstrdup"));
    AUTO_SHOWN table = SHOW(profile, "caller", .skip = ONE("^x"), .format = FORMAT_CSV);

    assert_contains(table.out, "\nload+0x10,100,");
    assert_contains(table.out, "\nload,20,");
    assert_contains(table.out, "\n[skipped],3,");
}

TEST(a_bad_expression_names_its_option)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    AUTO_SHOWN from = SHOW(profile, "report", .from = ONE("("));
    AUTO_SHOWN skip = SHOW(profile, "report", .skip = ONE("["));

    assert_contains(from.err.message, "--from '(' is not a regular expression");
    assert_contains(skip.err.message, "--skip '[' is not a regular expression");
}

TEST(system_libraries_are_own_only_to_the_distributions_programs)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "?1040;__libc_start_main;main;plugin;query;deflate;strdup", 1, 100);
    build_leak(profile, "strdup", 1, 3);
    place(profile, "__libc_start_main", "/opt/toolchain/lib/libc.so.6");
    place(profile, "strdup", "/usr/lib64/libc-2.28.so");
    place(profile, "plugin", "/usr/local/lib/libplugin.so");
    place(profile, "query", "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0.8.6");
    place(profile, "deflate", "/usr/lib/x86_64-linux-gnu/libz.so.1");
    expect_folded(profile, "[system] 3\nmain;plugin;query 100\n", .own = true);
    profile->modules.items[0].path = profile_intern(profile, "/srv/demo");
    expect_folded(profile, "[system] 3\nmain;plugin 100\n", .own = true);
}

TEST(a_rust_method_is_own_if_its_type_or_its_trait_is)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile,
               "<app::Job as core::ops::Drop>::drop;<alloc::vec::Vec<T> as app::Sum>::sum;"
               "<&T as core::fmt::Display>::fmt;<alloc::vec::Vec<app::Job>>::push;"
               "core::ptr::drop_in_place<app::Job>;alloc::alloc::alloc",
               1, 8);
    vec_each (frame, &profile->frames)
        frame->file = 0;
    expect_folded(profile,
                  "<app::Job as core::ops::Drop>::drop;<alloc::vec::Vec<T> as app::Sum>::sum 8\n",
                  .own = true);
}

static struct profile *two_nameless_calls(enum nameless_frames nameless, int64_t count)
{
    struct profile *profile = build_profile();

    build_leak(profile, "main;?110", count, 100);
    build_leak(profile, "main;?120", 1, 20);
    profile->nameless = nameless;
    vec_each (location, &profile->locations)
        if (!location->symbol && nameless == NAMELESS_BY_FUNCTION)
            location->function_offset = location->module_address - 0x100;
    return profile;
}

TEST(a_nameless_function_is_one_frame_that_matches_by_either_name)
{
    AUTO_PROFILE struct profile *profile = two_nameless_calls(NAMELESS_BY_FUNCTION, 1);

    expect_folded(profile, "main;demo+0x100 120\n", .focus = ONE("0x100$"));
    expect_folded(profile, "main;demo+0x100 20\n", .focus = ONE("0x120$"));
    expect_folded(profile, "demo+0x110 100\ndemo+0x120 20\n", .lines = true, .skip = ONE("main"));
}

TEST(a_diff_with_an_older_file_says_that_nameless_frames_do_not_match)
{
    AUTO_PROFILE struct profile *older = two_nameless_calls(NAMELESS_BY_CALL, 1);
    AUTO_PROFILE struct profile *newer = two_nameless_calls(NAMELESS_BY_FUNCTION, 3);
    struct error err;
    AUTO_PROFILE struct profile *mixed = profile_diff(older, newer, &err);
    AUTO_PROFILE struct profile *alike = profile_diff(older, older, &err);
    AUTO_SHOWN warned = SHOW(mixed, "folded", 0);
    AUTO_SHOWN quiet = SHOW(alike, "folded", 0);

    assert_contains(warned.warnings, "their nameless frames cannot be matched");
    assert_string_equal(warned.out, "main;demo+0x110 200\n");
    assert_string_equal(quiet.warnings, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(from_takes_the_outermost_match_inlined_or_not),
        cmocka_unit_test(skipped_frames_charge_their_callers_and_no_bytes_vanish),
        cmocka_unit_test(a_bad_expression_names_its_option),
        cmocka_unit_test(system_libraries_are_own_only_to_the_distributions_programs),
        cmocka_unit_test(a_rust_method_is_own_if_its_type_or_its_trait_is),
        cmocka_unit_test(a_nameless_function_is_one_frame_that_matches_by_either_name),
        cmocka_unit_test(a_diff_with_an_older_file_says_that_nameless_frames_do_not_match),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
