/* The short cuts that the account takes in a row of calls must change none of its numbers. */
#include "unit.h"

#include <sys/param.h>

#include "account/account.h"
#include "process/tracker.h"

enum {
    CALLS = 20000,
    ADDRESSES = 41,
    SPACE = 1,
    SLOT = 1,
};

/* Mostly blocks that are freed at once. Some addresses are given out twice, with no free between.
 */
static void make_calls(struct heap_call *calls, uint64_t seed)
{
    uint64_t time = 1, latest = 0;

    for (size_t i = 0; i < CALLS; i++) {
        bool frees_latest = latest && next_random(&seed) % 4;
        struct heap_call *call = &calls[i];

        time += 1ULL << next_random(&seed) % 30;
        *call = (struct heap_call){.time = time,
                                   .address = 16 * (1 + next_random(&seed) % ADDRESSES),
                                   .size = next_random(&seed) % 11 * (1 + i / 500),
                                   .stack = next_random(&seed) % 5,
                                   .cpu = next_random(&seed) % 7 == 0,
                                   .is_free = frees_latest || next_random(&seed) % 2};
        if (frees_latest)
            call->address = latest;
        call->is_temporary = call->is_free && call->address == latest;
        latest = call->is_free ? 0 : call->address;
    }
}

static void assert_same_holding(const struct holding *a, const struct holding *b, int64_t peak)
{
    struct sum at_peak[] = {held_at_peak(a, peak), held_at_peak(b, peak)};

    assert_memory_equal(&a->live, &b->live, sizeof(a->live));
    assert_memory_equal(&at_peak[0], &at_peak[1], sizeof(*at_peak));
    assert_int_equal(a->temporary, b->temporary);
    assert_int_equal(a->pingpong, b->pingpong);
}

static void assert_same_numbers(struct account *a, struct account *b)
{
    const uint32_t gauge = GAUGE_OF_KIND + KIND_HEAP;
    const struct subtotal *ours = &account_thread(a, SLOT)->subtotals[gauge];
    const struct subtotal *theirs = &account_thread(b, SLOT)->subtotals[gauge];

    assert_memory_equal(a->gauges, b->gauges, sizeof(a->gauges));
    assert_memory_equal(a->losses, b->losses, sizeof(a->losses));
    assert_int_equal(a->block_count, b->block_count);
    assert_same_holding(&ours->holding, &theirs->holding, a->gauges[gauge].peak);
    assert_memory_equal(&ours->freed, &theirs->freed, sizeof(ours->freed));
    assert_int_equal(a->totals.count, b->totals.count);
    for (size_t i = 0; i < a->totals.count; i++) {
        const struct totals *x = &a->totals.items[i], *y = &b->totals.items[i];

        assert_same_holding(&x->holding, &y->holding, a->gauges[gauge].peak);
        assert_memory_equal(x->freed, y->freed, sizeof(x->freed));
        assert_memory_equal(&x->own_peak, &y->own_peak, sizeof(x->own_peak));
    }
}

TEST(calls_in_a_row_count_as_they_do_one_by_one)
{
    static struct heap_call calls[CALLS];
    struct capture_options options = CAPTURE_OPTIONS_DEFAULT;
    struct tracker tracker = {0};

    for (uint64_t round = 1, seed = 1; round <= 6; round++) {
        /* In every other round the table is often full. */
        options.max_allocations = round % 2 ? ADDRESSES + 1 : ADDRESSES / 5;

        struct account *in_rows = account_create(&options, &tracker, false);
        struct account *singly = account_create(&options, &tracker, false);

        make_calls(calls, round);
        for (size_t done = 0, count; done < CALLS; done += count) {
            count = 1 + next_random(&seed) % 100;
            count = MIN(count, CALLS - done);
            account_apply_calls(in_rows, SPACE, SLOT, calls + done, count);
            for (size_t i = 0; i < count; i++)
                account_apply_calls(singly, SPACE, SLOT, calls + done + i, 1);
            assert_same_numbers(in_rows, singly);
        }
        assert_true(singly->losses[LOSS_MISSED_FREES] > 0);
        assert_int_equal(singly->losses[LOSS_BLOCKS] > 0, round % 2 == 0);
        account_destroy(in_rows);
        account_destroy(singly);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_in_a_row_count_as_they_do_one_by_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
