/* What counts as steady growth, over many shapes, phases and lengths. */
#include "unit.h"

#include <math.h>

#include "profile/moments.h"

enum {
    TRIALS = 2000
};

/* What is held at a time from 0 to 1. Each shape reads `size`, `at` and `period` in its own way. */
struct shape {
    double (*held)(const struct shape *shape, double time);
    double size, at, period;
};

static double uniform(uint64_t *seed, double least, double most)
{
    return least + (most - least) * (double)(next_random(seed) % 1000003) / 1000003;
}

static double leak(const struct shape *shape, double time)
{
    return shape->size * fmax(0, time - shape->at);
}

static double step(const struct shape *shape, double time)
{
    return time > shape->at ? shape->size : 0;
}

static double three_steps(const struct shape *shape, double time)
{
    return step(shape, time) + step(shape, time - shape->period) + step(shape, time * 2);
}

static double ring(const struct shape *shape, double time)
{
    return shape->size * fmin(1, time / shape->at);
}

static double cache(const struct shape *shape, double time)
{
    return shape->size * -expm1(-time / shape->period);
}

static double sawtooth(const struct shape *shape, double time)
{
    return shape->size * fmod(time / shape->period + shape->at, 1);
}

static double leak_and_step(const struct shape *shape, double time)
{
    return 1e6 * time + step(shape, time);
}

static double leak_and_sawtooth(const struct shape *shape, double time)
{
    return 1e6 * time + sawtooth(shape, time);
}

static int64_t growth_of(struct shape shape, uint64_t *seed)
{
    int64_t held[HISTORY_MOMENTS];
    size_t count = 64 + next_random(seed) % 65;
    uint64_t first = next_random(seed), times[HISTORY_MOMENTS];

    for (size_t i = 0; i < count; i++) {
        double place = (double)i + (i + 1 < count ? history_jitter(first + i) : 1);

        times[i] = (uint64_t)(place * 1e9);
        held[i] = (int64_t)shape.held(&shape, place / (double)count);
    }
    return steady_growth(held, times, count, false);
}

TEST(a_leak_is_found_with_its_size)
{
    for (uint64_t seed = 1, trial = 0; trial < TRIALS; trial++) {
        struct shape shape = {leak, uniform(&seed, 1e4, 1e12), .at = uniform(&seed, 0, 0.5)};

        assert_in_range(growth_of(shape, &seed), leak(&shape, 1) * 0.9, leak(&shape, 1));
    }
}

TEST(a_long_wait_between_two_moments_is_no_step)
{
    static const uint64_t times[] = {0, 50, 100, 900, 950, 1000, 1050, 2000, 2050};
    int64_t held[ARRAY_SIZE(times)];

    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        held[i] = 7 * (int64_t)times[i];
    assert_int_equal(steady_growth(held, times, ARRAY_SIZE(times), false), 7 * 2050);
}

TEST(a_larger_step_in_the_same_stack_is_left_out)
{
    for (uint64_t seed = 2, trial = 0; trial < TRIALS; trial++)
        assert_in_range(
            growth_of((struct shape){leak_and_step, 2e7, .at = uniform(&seed, 0, 1)}, &seed), 9e5,
            11e5);
}

TEST(a_leak_shows_through_a_sawtooth_in_the_same_stack)
{
    for (uint64_t seed = 3, trial = 0; trial < TRIALS; trial++) {
        struct shape shape = {leak_and_sawtooth, 1e5, uniform(&seed, 0, 1),
                              uniform(&seed, 0.0001, 0.1)};

        assert_in_range(growth_of(shape, &seed), 6e5, 11e5);
    }
}

TEST(steps_rings_and_caches_do_not_grow)
{
    for (uint64_t seed = 4, trial = 0; trial < TRIALS; trial++) {
        double size = uniform(&seed, 1, 1e9), at = uniform(&seed, 0, 1);
        double period = uniform(&seed, 0.01, 0.2);

        assert_int_equal(growth_of((struct shape){step, size, at, 0}, &seed), 0);
        assert_int_equal(growth_of((struct shape){three_steps, size, at, period}, &seed), 0);
        assert_int_equal(growth_of((struct shape){ring, size, at * 0.85 + 0.001, 0}, &seed), 0);
        assert_int_equal(growth_of((struct shape){cache, size, 0, period}, &seed), 0);
    }
}

TEST(a_sawtooth_does_not_grow_at_any_phase_or_speed)
{
    for (uint64_t seed = 5, trial = 0; trial < 10ULL * TRIALS; trial++) {
        double period = exp(uniform(&seed, log(0.0001), log(0.95)));

        assert_int_equal(
            growth_of((struct shape){sawtooth, 1e9, uniform(&seed, 0, 1), period}, &seed), 0);
    }
}

/* Blocks of a sampling period each come at random, and are freed `lifetime` moments later. */
static int64_t sampled_growth(uint64_t *seed, double blocks_per_moment, size_t lifetime,
                              int64_t *last)
{
    int64_t held[HISTORY_MOMENTS] = {0};
    uint64_t times[HISTORY_MOMENTS];
    double time = 0;

    for (size_t i = 0; i < HISTORY_MOMENTS; i++)
        times[i] = i;
    while ((time -= log(uniform(seed, 1e-6, 1)) / blocks_per_moment) < HISTORY_MOMENTS)
        for (size_t i = (size_t)time; i < HISTORY_MOMENTS && i < (size_t)time + lifetime; i++)
            held[i] += 512 << 10;
    *last = held[HISTORY_MOMENTS - 1];
    return steady_growth(held, times, HISTORY_MOMENTS, true);
}

TEST(sampling_noise_is_no_growth_and_hides_few_leaks)
{
    int invented = 0, missed = 0;
    int64_t last;

    for (uint64_t seed = 6, trial = 0; trial < TRIALS; trial++) {
        size_t lifetime = 1 + next_random(&seed) % (HISTORY_MOMENTS / 3);
        double blocks = exp(uniform(&seed, 0, log(300)));

        invented += sampled_growth(&seed, blocks / (double)lifetime, lifetime, &last) != 0;
        int64_t found = sampled_growth(&seed, uniform(&seed, 0.3, 3), HISTORY_MOMENTS, &last);

        assert_true(found <= last);
        missed += found < last / 2;
    }
    assert_in_range(invented, 0, TRIALS / 500);
    assert_in_range(missed, 0, TRIALS / 100);
}

TEST(a_teardown_may_take_several_moments)
{
    int64_t held[40];

    for (size_t i = 0; i < ARRAY_SIZE(held); i++)
        held[i] = 10 * (int64_t)i;
    assert_int_equal(moments_before_teardown(held, 40), 40);
    held[37] = 200;
    held[38] = held[39] = 0;
    assert_int_equal(moments_before_teardown(held, 40), 37);
    for (size_t i = 20; i < ARRAY_SIZE(held); i++)
        held[i] = 40 - (int64_t)i;
    assert_int_equal(moments_before_teardown(held, 40), 35);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_is_found_with_its_size),
        cmocka_unit_test(a_teardown_may_take_several_moments),
        cmocka_unit_test(a_long_wait_between_two_moments_is_no_step),
        cmocka_unit_test(a_larger_step_in_the_same_stack_is_left_out),
        cmocka_unit_test(a_leak_shows_through_a_sawtooth_in_the_same_stack),
        cmocka_unit_test(steps_rings_and_caches_do_not_grow),
        cmocka_unit_test(a_sawtooth_does_not_grow_at_any_phase_or_speed),
        cmocka_unit_test(sampling_noise_is_no_growth_and_hides_few_leaks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
