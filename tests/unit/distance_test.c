#include "unit.h"

#include "preload/library/sampling/distance.h"

TEST(distances_are_minus_the_logarithm)
{
    assert_int_equal(sample_distance(UINT64_MAX, 1000000), 0);
    assert_int_equal(sample_distance(1ULL << 63, 1000000), 693147);
    assert_int_equal(sample_distance(UINT64_MAX / 10, 1000000), 2302585);
    assert_int_equal(sample_distance(UINT64_MAX / 1000 * 999, 1000000), 1000);
    assert_int_equal(sample_distance(0, UINT32_MAX) / UINT32_MAX, 44);
}

/* The weight of a sample assumes this chance, also where the rounding to bytes matters. */
TEST(a_block_of_one_period_is_sampled_63_times_in_100)
{
    static const uint32_t periods[] = {1, 3, 524288, UINT32_MAX};
    uint64_t seed = 0;

    for (size_t i = 0; i < sizeof(periods) / sizeof(periods[0]); i++) {
        unsigned sampled = 0;

        for (int round = 0; round < 200000; round++)
            sampled += periods[i] > sample_distance(next_random(&seed), periods[i]);
        assert_in_range(sampled, 126424 - 900, 126424 + 900);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distances_are_minus_the_logarithm),
        cmocka_unit_test(a_block_of_one_period_is_sampled_63_times_in_100),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
