#include "account/tally.h"

#include <sys/param.h>

#include "account/mappings.h"

void tally_init(struct tally *tally, struct account *account, bool wants_blocks,
                uint64_t min_age_ns)
{
    *tally = (struct tally){wants_blocks, min_age_ns,
                            .time = account->entered[PHASE_CLOSED] ?: kernel_now()};
    memcpy(tally->gauges, account->gauges, sizeof(tally->gauges));

    bool lists = tally_needs_blocks(tally, account->gauges);

    vec_each (totals, &account->totals)
        vec_push(&tally->totals, {*totals, .is_listed = lists});
    vec_each (thread, &account->threads)
        for (uint32_t gauge = 0; gauge < PROCESS_GAUGES; gauge++)
            tally_add_thread(tally, thread - account->threads.items, gauge,
                             &thread->subtotals[gauge]);
    vec_append(&tally->pointers, account->pointers.items, account->pointers.count);
    if (!lists)
        return;
    mappings_list(account, tally);
    vec_each (block, &account->blocks)
        tally_add_block(tally,
                        (struct profile_block){block->address, .bytes = block->amount.bytes,
                                               .count = block->amount.count,
                                               .sample = block->totals},
                        block->born);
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
    for (int i = 0; tally->min_age_ns && i < GAUGES; i++)
        if (gauges[i].latest && gauges[i].latest + tally->min_age_ns > tally->time)
            return true;
    return tally->wants_blocks;
}

void tally_add_block(struct tally *tally, struct profile_block block, uint64_t born)
{
    struct tally_totals *row = &tally->totals.items[block.sample];

    row->listed.bytes += block.bytes;
    row->listed.count += block.count;
    block.age_ns = tally->time - MIN(born, tally->time);
    if (block.age_ns < tally->min_age_ns)
        return;
    row->old_enough.bytes += block.bytes;
    row->old_enough.count += block.count;
    if (tally->wants_blocks)
        vec_push(&tally->blocks, block);
}

void tally_add_thread(struct tally *tally, uint32_t slot, uint32_t gauge,
                      const struct subtotal *subtotal)
{
    if (subtotal->holding.live.count + subtotal->freed.count)
        vec_push(&tally->threads, {slot, gauge, *subtotal});
}
