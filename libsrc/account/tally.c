#include "account/tally.h"

#include <sys/param.h>

#include "account/mappings.h"

struct listing {
    const struct account *account;
    uint32_t space;
    struct tally *tally;
};

static void list_block(const struct heap_block *packed, void *context)
{
    const struct listing *listing = context;
    struct live_block block = account_unpack(listing->account, listing->space, packed);

    tally_add_block(listing->tally,
                    (struct profile_block){block.address, .bytes = block.amount.bytes,
                                           .count = block.amount.count, .sample = block.totals},
                    block.born);
}

static void list_heap(const struct account *account, uint32_t space, struct tally *tally)
{
    block_table_each(&account->spaces.all.items[space].blocks, list_block,
                     &(struct listing){account, space, tally});
}

void tally_init(struct tally *tally, struct account *account, struct tally_request request)
{
    *tally = (struct tally){request, .time = account->entered[PHASE_CLOSED] ?: kernel_now(),
                            .cpu_ns = thread_cpu_ns()};
    memcpy(tally->gauges, account->gauges, sizeof(tally->gauges));

    bool lists = tally_needs_blocks(tally, account->gauges);

    if (request.only_totals)
        return;
    vec_reserve(&tally->totals, account->totals.count);
    vec_each (totals, &account->totals)
        vec_push(&tally->totals, {*totals, .is_listed = lists});
    for (int i = 0; request.ends_period && i < GAUGES; i++)
        begin_period(&account->gauges[i], tally->time);
    vec_each (thread, &account->threads)
        for (uint32_t gauge = 0; gauge < PROCESS_GAUGES; gauge++)
            tally_add_thread(tally, thread - account->threads.items, gauge,
                             &thread->subtotals[gauge]);
    vec_append(&tally->pointers, account->pointers.items, account->pointers.count);
    if (!lists)
        return;
    mappings_list(account, tally);
    vec_each (space, &account->spaces.all)
        list_heap(account, space - account->spaces.all.items, tally);
}

void tally_deinit(struct tally *tally)
{
    vec_deinit(&tally->totals);
    vec_deinit(&tally->threads);
    vec_deinit(&tally->pointers);
    vec_deinit(&tally->blocks);
}

bool tally_needs_blocks(const struct tally *tally, const struct gauge gauges[GAUGES])
{
    for (int i = 0; tally->request.min_age_ns && i < GAUGES; i++)
        if (gauges[i].latest && gauges[i].latest + tally->request.min_age_ns > tally->time)
            return true;
    return tally->request.blocks;
}

void tally_add_block(struct tally *tally, struct profile_block block, uint64_t born)
{
    struct tally_totals *row = &tally->totals.items[block.sample];

    sum_add(&row->listed, (struct sum){block.bytes, block.count});
    block.age_ns = tally->time - MIN(born, tally->time);
    if (block.age_ns < tally->request.min_age_ns)
        return;
    sum_add(&row->old_enough, (struct sum){block.bytes, block.count});
    if (tally->request.blocks)
        vec_push(&tally->blocks, block);
}

void tally_add_thread(struct tally *tally, uint32_t slot, uint32_t gauge,
                      const struct subtotal *subtotal)
{
    if (subtotal->holding.live.count + subtotal->freed.count)
        vec_push(&tally->threads, {slot, gauge, *subtotal});
}

static void add_to_history(struct account *account, const struct totals *totals)
{
    if (!totals_are_in_use(totals))
        return;

    uint32_t space = stack_store_at(&account->stacks, totals->stack)->space;

    if (account->options->kernel_kinds || !spaces_at(&account->spaces, space)->ended)
        history_hold(&account->history, totals->stack, totals->size, totals->holding.live);
}

void tally_add_to_history(const struct tally *tally, struct account *account)
{
    if (tally->request.only_totals)
        vec_each (totals, &account->totals)
            add_to_history(account, totals);
    vec_each (row, &tally->totals)
        add_to_history(account, &row->totals);
    history_end_moment(&account->history, tally->time, thread_cpu_ns() - tally->cpu_ns);
}
