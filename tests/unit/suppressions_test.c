/* Suppression files, and profiles that keep neither mangled names nor the allocator's function. */
#include "suppress/suppressor.h"
#include "unit.h"

#define ENTRY(frames) "{\nname\nMemcheck:Leak\n" frames "\n}\n"

static int read_text(struct suppressions *list, const char *text, struct error *err)
{
    AUTO_FCLOSE FILE *file = tmpfile();
    AUTO_FREE char *path = xasprintf("/dev/fd/%d", fileno(file));

    fputs(text, file);
    fflush(file);
    return suppressions_read(list, path, err);
}

static void add_frame(struct profile *profile, const char *symbol, const char *function)
{
    vec_push(&profile->stack_locations, profile->locations.count);
    vec_push(&profile->locations, {.symbol = profile_intern(profile, symbol),
                                   .first_frame = profile->frames.count,
                                   .frame_count = 1});
    vec_push(&profile->frames, {.function = profile_intern(profile, function)});
}

/* Of a block that main got through Cache::fill(int) and operator new. */
static bool takes(const char *text)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    CLEANUP(suppressions_deinit) struct suppressions list = {0};
    struct error err;

    vec_push(&profile->modules, {.path = profile_intern(profile, "/bin/demo")});
    add_frame(profile, "operator new(unsigned long)", "operator new");
    add_frame(profile, "Cache::fill(int) [clone .cold]", "Cache::fill");
    add_frame(profile, "main", "main");
    assert_int_equal(read_text(&list, text, &err), 0);
    struct suppressor *suppressor = suppressor_create(&list, profile);
    bool taken = suppressor_takes(suppressor, &(struct profile_stack){.depth = 3}, 1);

    suppressor_destroy(suppressor);
    return taken;
}

TEST(an_old_profile_suppresses_as_far_as_its_names_go)
{
    assert_true(takes("leak:^Cache::fill(int)$"));
    assert_true(takes("leak:operator new"));
    assert_false(takes("leak:fill(long)"));
    assert_false(takes("leak:calloc"));
    assert_true(takes(ENTRY("fun:_Znam\nfun:_ZN5Cache4fillEi\nfun:main")));
    assert_true(takes(ENTRY("...\nfun:_ZN5Cache*")));
    assert_false(takes(ENTRY("fun:_Znwm\nfun:_ZN5Cache4fillEl")));
    assert_false(takes(ENTRY("fun:malloc\nfun:_ZN5Cache4fillEi")));
    assert_false(takes(ENTRY("fun:_Znam")));
}

TEST(only_entries_about_leaks_apply)
{
    assert_true(
        takes("\xef\xbb\xbf{\r\n a\r\n # b\r\n drd,memcheck:leak \r\n\t...\r\n FUN:main\r\n}"));
    assert_false(takes("{\na\nMemcheck:Param\nwrite(buf)\n...\nfun:main\n}\n"));
    assert_false(takes("{\na\nHelgrind:Leak\n...\nfun:main\n}\n"));
    assert_false(takes(ENTRY("match-leak-kinds: none\n...\nfun:main")));
}

TEST(a_bad_entry_names_its_line)
{
    static const char *const cases[][2] = {
        {"{\nname\nMemcheck:Leak\nfun:f\n", ":4: an entry is not closed"},
        {"{\nname\nMemcheck:Cond\nfun:f\n" ENTRY("fun:g"), ":5: an entry is not closed"},
        {"{\nMemcheck:Leak\nfun:f\n}", ":3: after { come a line with a name"},
        {ENTRY("main"), ":4: not a frame"},
        {ENTRY("..."), ":5: the entry needs a line"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(suppressions_deinit) struct suppressions list = {0};
        struct error err;

        assert_int_equal(read_text(&list, cases[i][0], &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_old_profile_suppresses_as_far_as_its_names_go),
        cmocka_unit_test(only_entries_about_leaks_apply),
        cmocka_unit_test(a_bad_entry_names_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
