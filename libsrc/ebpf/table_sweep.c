#include "ebpf/table_sweep.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "account/sweep.h"

struct table_sweeper {
    struct event_reader *reader;
    key_list totals;
    struct map used_ids; /* by the totals that stay */
};

/* Nothing is allocated under such an id any more. */
static bool is_past(struct event_reader *reader, uint64_t id, uint32_t stack)
{
    return sweep_takes_stack(reader->account, stack) ||
           (id & STACK_KEPT &&
            stack_generation(id) != stack_generation(reader->tables->globals->generation));
}

static void visit_totals(uint64_t key, const void *value, void *context)
{
    struct table_sweeper *sweeper = context;
    struct account *account = sweeper->reader->account;
    struct totals totals = *(const struct totals *)value;
    uint64_t id = totals.stack;

    /* It is still being made, or its frames are still in the ring. */
    if (!id || (id & STACK_KEPT && !map_find(&account->stacks.by_id, id)))
        return;
    totals.stack = events_find_stack(sweeper->reader, id, KIND_HEAP);

    /* A free lowers what is live before it raises what was freed, so it is read again later. */
    if (sweep_takes_space(account, stack_store_at(&account->stacks, totals.stack)->space) ||
        (!totals.holding.live.count && is_past(sweeper->reader, id, totals.stack)))
        vec_push(&sweeper->totals, key);
    else
        map_insert(&sweeper->used_ids, id, NULL);
}

static void sweep_totals(struct table_sweeper *sweeper)
{
    struct tables *tables = sweeper->reader->tables;
    struct totals totals;

    tables_each(tables, TABLE_TOTALS, visit_totals, sweeper, &(struct error){""});
    kernel_await_programs();
    vec_each (key, &sweeper->totals) {
        if (bpf_map_lookup_elem(tables->fds[TABLE_TOTALS], key, &totals) ||
            !totals_are_in_use(&totals))
            continue;
        totals.stack = events_find_stack(sweeper->reader, totals.stack, KIND_HEAP);
        sweep_adopt_totals(sweeper->reader->account, &totals);
    }
    __atomic_sub_fetch(&tables->globals->totals_used,
                       tables_delete(tables, TABLE_TOTALS, &sweeper->totals), __ATOMIC_SEQ_CST);
}

static void sweep_stacks(struct table_sweeper *sweeper)
{
    struct event_reader *reader = sweeper->reader;
    struct map *by_id = &reader->account->stacks.by_id;
    AUTO_VEC key_list ids = {0};

    map_each (entry, by_id)
        if (!map_find(&sweeper->used_ids, entry->key) && is_past(reader, entry->key, entry->value))
            vec_push(&ids, entry->key);
    vec_each (id, &ids)
        map_remove(by_id, *id);
    __atomic_sub_fetch(&reader->tables->globals->stacks_used,
                       tables_delete(reader->tables, TABLE_STACKS, &ids), __ATOMIC_SEQ_CST);
}

static void sweep_threads(struct event_reader *reader)
{
    struct tables *tables = reader->tables;

    for (uint32_t slot = 1; slot <= MIN(tables->globals->slots_used, THREAD_SLOTS - 1); slot++) {
        struct thread_account *thread = account_thread(reader->account, slot);
        struct subtotal *subtotals = &tables->subtotals[slot * GAUGES];

        thread->name = tables->names[slot];
        /* The account has the thread's mappings, and BPF its heap blocks. */
        thread->is_swept =
            sweep_takes_thread(reader->account, &thread->name, subtotals, PROCESS_GAUGES) &&
            sweep_takes_thread(reader->account, &thread->name, thread->subtotals, PROCESS_GAUGES);
        thread->name.has_exited = false;
        if (!thread->is_swept)
            continue;
        for (int gauge = 0; gauge < PROCESS_GAUGES; gauge++)
            subtotal_merge_ended(&thread->subtotals[gauge], &subtotals[gauge]);
        memset(subtotals, 0, GAUGES * sizeof(*subtotals));
        tables->names[slot] = (struct thread_name){0};
    }
}

void table_sweep_renew_ids(struct tables *tables)
{
    __atomic_add_fetch(&tables->globals->generation, 1, __ATOMIC_SEQ_CST);
    kernel_await_programs();
}

void table_sweep(struct event_reader *reader)
{
    struct table_sweeper sweeper = {.reader = reader};

    events_purge_blocks(reader);
    sweep_totals(&sweeper);
    sweep_stacks(&sweeper);
    sweep_threads(reader);
    vec_deinit(&sweeper.totals);
    map_deinit(&sweeper.used_ids);
}

void table_sweep_recycle(struct event_reader *reader)
{
    struct account *account = reader->account;
    struct tables *tables = reader->tables;

    vec_each (number, &account->free_spaces) {
        tables->spaces[*number] = (struct space){0};
        bpf_map_update_elem(tables->fds[TABLE_FREE_SPACES], NULL, number, BPF_ANY);
    }
    vec_each (slot, &account->free_slots)
        bpf_map_update_elem(tables->fds[TABLE_FREE_SLOTS], NULL, slot, BPF_ANY);
    account->free_spaces.count = account->free_slots.count = 0;
}
