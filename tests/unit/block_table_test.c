#include "unit.h"

#include "account/block_table.h"
#include "base/memory.h"

static void put(struct block_table *table, uint64_t address, uint64_t born)
{
    *block_table_claim(table, address) = (struct heap_block){address, .born = born};
}

static void add_birth(const struct heap_block *block, void *sum)
{
    *(uint64_t *)sum += block->born;
}

/* From neighbours that a pool may give, to blocks that each have a region of their own. */
TEST(the_table_agrees_with_an_array)
{
    static const uint64_t strides[] = {1, 8, 48, 1024, 1 << 20};

    for (size_t i = 0; i < ARRAY_SIZE(strides); i++) {
        CLEANUP(block_table_deinit) struct block_table table = {0};
        uint64_t model[20011] = {0}, seed = 1, sum = 0, listed = 0, count = 0;

        for (uint64_t step = 1; step < 100003; step++) {
            uint64_t key = next_random(&seed) % ARRAY_SIZE(model), address = 1 + key * strides[i];
            struct heap_block taken = {0};

            assert_int_equal(block_table_has(&table, address), model[key] != 0);
            if (next_random(&seed) % 3) {
                put(&table, address, model[key] = step);
            } else {
                assert_int_equal(block_table_take(&table, address, &taken), model[key] != 0);
                assert_int_equal(taken.born, TAKE_LEAVING(model[key], 0));
            }
        }
        for (size_t key = 0; key < ARRAY_SIZE(model); key++) {
            sum += model[key];
            count += model[key] != 0;
        }
        block_table_each(&table, add_birth, &listed);
        assert_int_equal(listed, sum);
        assert_int_equal(table.count, count);
    }
}

TEST(a_heap_that_wanders_leaves_no_regions_behind)
{
    const uint64_t stride = 96, held = 1009;
    CLEANUP(block_table_deinit) struct block_table table = {0};
    struct heap_block taken;

    for (uint64_t i = 1; i < 1000003; i++) {
        put(&table, i * stride, i);
        if (i > held)
            assert_true(block_table_take(&table, (i - held) * stride, &taken));
    }
    assert_int_equal(table.count, held);
    assert_in_range(table.capacity, held, 64 * held);
    assert_in_range(table.region_mask, 1, 4 * held);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_agrees_with_an_array),
        cmocka_unit_test(a_heap_that_wanders_leaves_no_regions_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
