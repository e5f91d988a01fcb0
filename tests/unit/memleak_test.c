#include "unit.h"

#include "views/text/memleak.h"

enum {
    IN_MAIN,
    IN_LEAK,
    IN_LEAK_AGAIN, /* the same place, as another process has it */
    UNNAMED
};

static void add_stack(struct profile *profile, enum stack_root root, int innermost,
                      struct amount live)
{
    struct profile_stack stack = {.first = profile->stack_locations.count, .root = root};

    if (root != ROOT_LOST) {
        vec_push(&profile->stack_locations, innermost);
        vec_push(&profile->stack_locations, IN_MAIN);
        stack.depth = 2;
    }
    vec_push(&profile->samples, {.stack = profile->stacks.count, .metrics.live = live});
    vec_push(&profile->stacks, stack);
}

static char *print(struct memleak_format format)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct profile_location leak = {
        .address = 0x2010, .symbol = profile_intern(profile, "leak\033"), .symbol_offset = 16};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    vec_push(&profile->modules, {.path = profile_intern(profile, "/usr/bin/job")});
    vec_push(&profile->locations, {.address = 0x1000, .symbol = profile_intern(profile, "main")});
    vec_push(&profile->locations, leak);
    vec_push(&profile->locations, leak);
    vec_push(&profile->locations, {.address = 0x3000});
    add_stack(profile, ROOT_WHOLE, IN_LEAK, (struct amount){200, 1});
    add_stack(profile, ROOT_WHOLE, IN_LEAK_AGAIN, (struct amount){101, 1});
    add_stack(profile, ROOT_WHOLE, UNNAMED, (struct amount){0, 0});
    add_stack(profile, ROOT_TRUNCATED, UNNAMED, (struct amount){211, 1});
    add_stack(profile, ROOT_LOST, 0, (struct amount){53, 7});
    vec_push(&profile->blocks, {.address = 0xa0, .bytes = 200});
    vec_push(&profile->blocks, {.address = 0xb0, .bytes = 101});
    setenv("TZ", "UTC", 1);
    tzset();
    memleak_print(out, profile, &format, 3723);
    fclose(out);
    return text;
}

TEST(a_report_has_memleaks_lines_with_equal_stacks_merged)
{
    AUTO_FREE char *text =
        print((struct memleak_format){.top = 10, .addresses = true, .list_blocks = true});

    assert_string_equal(text, "[01:02:03] Top 10 stacks with outstanding allocations:\n"
                              "\taddr = b0 size = 101\n"
                              "\taddr = a0 size = 200\n"
                              "\t53 bytes in 7 allocations from stack\n"
                              "\t\tstack information lost\n"
                              "\t211 bytes in 1 allocations from stack\n"
                              "\t\t0x0000000000003000\t[unknown] [job]\n"
                              "\t\t0x0000000000001000\tmain+0x0 [job]\n"
                              "\t\t[truncated]\n"
                              "\t301 bytes in 2 allocations from stack\n"
                              "\t\t0x0000000000002010\tleak\\x1b+0x10 [job]\n"
                              "\t\t0x0000000000001000\tmain+0x0 [job]\n");
}

TEST(the_top_by_count_has_no_addresses_when_combined)
{
    AUTO_FREE char *text = print((struct memleak_format){.top = 2, .by_count = true});

    assert_string_equal(text, "[01:02:03] Top 2 stacks with outstanding allocations:\n"
                              "\t301 bytes in 2 allocations from stack\n"
                              "\t\tleak\\x1b+0x10 [job]\n"
                              "\t\tmain+0x0 [job]\n"
                              "\t53 bytes in 7 allocations from stack\n"
                              "\t\tstack information lost\n");
}

TEST(a_top_of_zero_or_less_is_read_as_python_slices)
{
    AUTO_FREE char *all = print((struct memleak_format){.top = 0});
    AUTO_FREE char *most = print((struct memleak_format){.top = -1});
    AUTO_FREE char *none = print((struct memleak_format){.top = -9});

    assert_contains(all, ":\n\t53 bytes");
    assert_contains(most, ":\n\t211 bytes");
    assert_null(strstr(none, "byte"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_has_memleaks_lines_with_equal_stacks_merged),
        cmocka_unit_test(the_top_by_count_has_no_addresses_when_combined),
        cmocka_unit_test(a_top_of_zero_or_less_is_read_as_python_slices),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
