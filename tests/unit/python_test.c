#include "unit.h"

#include "python/codes.h"
#include "python/layouts.h"
#include "python/line_table.h"

TEST(lines_of_3_10_come_from_pairs)
{
    /* 4 bytes a line on, 2 with no line, a jump of 227 lines in two steps, and one back. */
    static const uint8_t table[] = {4, 1, 2, 0x80, 0, 127, 6, 100, 2, 0xff};
    static const uint32_t lines[] = {11, 11, 11, 238, 238, 238, 237, 0};

    for (uint32_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_int_equal(python_line_at(table, sizeof(table), 10, 10, 2 * i), lines[i]);
    assert_int_equal(python_line_at(table, sizeof(table), 10, 10, -2), 10);
}

TEST(lines_of_later_versions_come_from_entries)
{
    static const uint8_t table[] = {
        0x80, 0x00,                /* short: the same line */
        0xe1, 0x04, 0x08,          /* two instructions, two lines on */
        0xe8, 0x48, 0x03,          /* no columns: 100 lines on */
        0xf8,                      /* no line */
        0xf0, 0x07, 0,    0x01, 1, /* long: three lines back */
    };
    static const uint32_t lines[] = {10, 12, 12, 112, 112, 109, 0};

    for (uint32_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_int_equal(python_line_at(table, sizeof(table), 11, 10, 2 * i), lines[i]);
}

TEST(a_path_keeps_its_bytes_that_are_not_utf8)
{
    const struct python_layout *layout = &python_version_find(12)->layout;
    struct {
        uint64_t references, type, length, hash, state, utf8_length, utf8;
        uint16_t characters[4];
    } path = {.length = 4, .state = 2 << 2 | 1 << 5, .characters = {'/', 0xe9, 0x5927, 0xdcff}};
    CLEANUP(python_codes_deinit) struct python_codes codes = {0};

    python_codes_add(
        &codes, layout,
        &(struct python_object){7, PYTHON_FILE, 1, (const uint8_t *)&path, sizeof(path)});
    assert_string_equal(python_codes_find(&codes, 7, 0).file, "/é大\xff");
    assert_string_equal(python_codes_find(&codes, 7, 0).function, "[unknown Python function]");
}

/* Each is in a block of its own size, so that the sanitizer sees any read past it. */
TEST(noise_is_never_read_past_its_end)
{
    CLEANUP(python_codes_deinit) struct python_codes codes = {0};
    uint64_t seed = 1;

    for (uint64_t id = 1; id < 20000; id++) {
        size_t size = 1 + next_random(&seed) % 120;
        AUTO_FREE uint8_t *bytes = xcalloc(size, 1);

        for (size_t i = 0; i < size; i++)
            bytes[i] = next_random(&seed);
        python_codes_add(&codes, &python_version_find(10 + id % 5)->layout,
                         &(struct python_object){id, id % PYTHON_PARTS, 1, bytes, size});
        assert_in_range(strlen(python_codes_find(&codes, id, id % 64).file), 0, 2 * size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_of_3_10_come_from_pairs),
        cmocka_unit_test(lines_of_later_versions_come_from_entries),
        cmocka_unit_test(a_path_keeps_its_bytes_that_are_not_utf8),
        cmocka_unit_test(noise_is_never_read_past_its_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
