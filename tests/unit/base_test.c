#include "unit.h"

#include "base/pool.h"
#include "base/text.h"
#include "base/units.h"

TEST(map_agrees_with_an_array)
{
    uint64_t model[257] = {0}, seed = 1;
    CLEANUP(map_deinit) struct map map = {0};

    for (int step = 1; step < 50021; step++) {
        uint64_t key = next_random(&seed) % ARRAY_SIZE(model);
        const uint64_t *found = map_find(&map, key);

        assert_int_equal(found ? *found : 0, model[key]);
        model[key] = next_random(&seed) % 2 ? step : 0;
        if (model[key])
            *map_insert(&map, key, NULL) = model[key];
        else
            map_remove(&map, key);
    }
    map_each (entry, &map) {
        assert_int_equal(entry->value, model[entry->key]);
        model[entry->key] = 0;
    }
    for (size_t key = 0; key < ARRAY_SIZE(model); key++)
        assert_int_equal(model[key], 0);
}

TEST(pool_gives_equal_text_one_id)
{
    CLEANUP(pool_deinit) struct pool pool = {0};

    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 10007; i++) {
            AUTO_FREE char *text = xasprintf("%*u", i % 1000 ? 1 : 70000, i);

            assert_int_equal(pool_add_text(&pool, text), i);
            assert_string_equal(pool_text(&pool, i), text);
        }
    }
}

TEST(sizes_and_durations)
{
    struct error err;
    uint64_t value;

    assert_int_equal(parse_size("1.5m", &value, &err), 0);
    assert_int_equal(value, 3 << 19);
    assert_int_equal(parse_duration("2500MS", &value, &err), 0);
    assert_int_equal(value, 2500 * NS_PER_MS);
    const char *bad[] = {"", "-1", "1e3", "1.2.3", "7X", "99999999999999999999999", "."};

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_int_equal(parse_size(bad[i], &value, &err), -1);
        assert_contains(err.message, "64K");
        assert_int_equal(parse_duration(bad[i], &value, &err), -1);
    }
}

TEST(control_characters_are_escaped)
{
    AUTO_FREE char *safe = text_safe("a\033[2J\n\xc2\x9b\xff caf\xc3\xa9\xe2");

    assert_string_equal(safe, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff caf\xc3\xa9\\xe2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(pool_gives_equal_text_one_id),
        cmocka_unit_test(sizes_and_durations),
        cmocka_unit_test(control_characters_are_escaped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
