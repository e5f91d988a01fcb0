#include "ebpf/readout.h"

#include <sys/param.h>

/* BPF has gone on into the next period while we read the one that has ended. */
static void go_back_a_period(const struct readout *readout, struct holding *holding, uint32_t gauge)
{
    if (readout->tally->request.ends_period && holding->epoch > readout->tally->gauges[gauge].peak)
        holding->saved = holding->at_last_peak;
}

static void read_totals(uint64_t key, const void *value, void *context)
{
    struct readout *readout = context;
    const struct totals *totals = value;

    /* Otherwise it is still being made, or its only block found no room. */
    if (totals->stack && totals_are_in_use(totals)) {
        *map_insert(&readout->rows, key, NULL) = readout->tally->totals.count;
        vec_push(&readout->tally->totals, {.totals = *totals});
        go_back_a_period(readout, &vec_last(&readout->tally->totals)->totals.holding,
                         totals->gauge);
    }
}

void readout_begin(struct readout *readout, struct event_reader *events, struct tally *tally,
                   struct error *err)
{
    *readout = (struct readout){events, tally, err, .first_row = tally->totals.count};
    for (int i = 0; tally->request.ends_period && i < GAUGES; i++) {
        struct gauge *gauge = &events->tables->globals->gauges[i];

        if (i == GAUGE_OF_KIND + KIND_MMAP)
            continue;
        tally->gauges[i] = *gauge;
        begin_period(gauge, tally->time);
        tally->gauges[i].peak = gauge->base - 1;
    }
    readout->status = tables_each(events->tables, TABLE_TOTALS, read_totals, readout, err);
}

static const struct kept_stack *stack_of(const struct readout *readout, uint64_t index)
{
    return stack_store_at(&readout->events->account->stacks, index);
}

static uint32_t find_stack(const struct readout *readout, uint64_t id)
{
    uint32_t kinds = readout->events->account->options->kernel_kinds;

    return events_find_stack(readout->events, id, kinds ? __builtin_ctz(kinds) : KIND_HEAP);
}

/* A page goes by its frame number. */
static uint64_t address_of(const struct readout *readout, uint64_t key,
                           const struct kept_stack *stack)
{
    if (stack->kind == KIND_HEAP)
        return block_key(key & ~POOL_TAG, stack->space);
    if (stack->kind != KIND_PAGE || !readout->events->tables->globals->first_page)
        return block_key(key, stack->kind);
    return (block_key(key, KIND_PAGE) - readout->events->tables->globals->first_page) /
           readout->events->page_names->struct_size;
}

static void read_block(uint64_t key, const void *value, void *context)
{
    struct readout *readout = context;
    const struct block *block = value;
    const uint64_t *row = map_find(&readout->rows, block->totals);

    if (!row)
        return;

    const struct kept_stack *stack =
        stack_of(readout, readout->tally->totals.items[*row].totals.stack);
    bool in_kernel = stack->kind != KIND_HEAP;

    tally_add_block(readout->tally,
                    (struct profile_block){address_of(readout, key, stack), .bytes = block->bytes,
                                           .slack = in_kernel ? block->extra : 0,
                                           .count = in_kernel ? 1 : block->extra, .sample = *row},
                    block->born);
}

static void read_pointer(uint64_t key, const void *value, void *context)
{
    struct readout *readout = context;
    struct subtotal subtotal = *(const struct subtotal *)value;

    if (!subtotal.stack)
        return;
    subtotal.stack = find_stack(readout, subtotal.stack);
    vec_push(&readout->tally->pointers,
             {address_of(readout, key, stack_of(readout, subtotal.stack)), subtotal});
}

static void read_threads(struct readout *readout)
{
    const struct tables *tables = readout->events->tables;

    for (uint32_t slot = 0; slot <= MIN(tables->globals->slots_used, THREAD_SLOTS - 1); slot++) {
        account_thread(readout->events->account, slot)->name = tables->names[slot];
        for (uint32_t gauge = 0; gauge < GAUGES; gauge++)
            tally_add_thread(readout->tally, slot, gauge,
                             &tables->subtotals[slot * GAUGES + gauge]);
    }
}

int readout_finish(struct readout *readout)
{
    const struct tables *tables = readout->events->tables;
    struct tally *tally = readout->tally;
    bool lists = tally_needs_blocks(tally, tables->globals->gauges);

    for (size_t i = readout->first_row; i < tally->totals.count; i++) {
        struct totals *totals = &tally->totals.items[i].totals;
        bool was_sent = totals->stack & STACK_KEPT;

        tally->totals.items[i].is_listed = lists;
        totals->stack = find_stack(readout, totals->stack);
        if (was_sent && stack_of(readout, totals->stack)->end == END_LOST)
            tally->without_frames += MAX(totals->holding.live.count, 1);
    }
    if (!tally->request.only_totals)
        read_threads(readout);
    if (!readout->status && lists)
        readout->status = tables_each(tables, TABLE_BLOCKS, read_block, readout, readout->err);
    if (!readout->status && tables->globals->keep_pointers && !tally->request.only_totals)
        readout->status = tables_each(tables, TABLE_POINTERS, read_pointer, readout, readout->err);
    map_deinit(&readout->rows);
    return readout->status;
}
