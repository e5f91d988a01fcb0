#include "account/sweep.h"

#include <sys/param.h>

#include "account/mappings.h"

enum {
    /* A window that lasts is swept early and often. Another only when it nears a table's limit. */
    LASTING_ENDED_SPACES = 1024,
    LASTING_EXITED_THREADS = 2048,
    LASTING_NEW_BINARIES = 128,
    ENDED_SPACES = 32768,
    ENDED_SPACES_WITHOUT_CHILDREN = 2048,
    FEW_ENDED_SPACES = 256,

    KEPT_UNMAPPED_BINARIES = 128, /* the latest, since a program is likely to be run again */
    MAX_PROGRAM_NAMES = 256,
};

/* What becomes of the stacks of one sweep. */
struct sweeper {
    struct account *account;
    struct stack_store fresh;
    struct stack_move *moves; /* by old index */
    struct map merged_spaces; /* a hash of the name, and of whether they exited: the number */
};

bool sweep_is_crowded(const struct account *account)
{
    size_t stacks = MAX(pool_count(&account->stacks.stacks), account->stacks.by_id.count);

    return stacks >
           MAX(account->options->max_stacks / 2, account->swept.stacks + account->swept.stacks / 8);
}

bool sweep_is_due(const struct account *account)
{
    const struct spaces *spaces = &account->spaces;

    /* The kernel's blocks outlive their process, and totals by address refer to every stack. */
    if (account->options->kernel_kinds || account->keeps_pointers || account->is_unsweepable ||
        spaces->target_ended)
        return false;
    if (account->options->lasts)
        return spaces->ended_count > LASTING_ENDED_SPACES || sweep_is_crowded(account) ||
               account->exited_threads > account->swept.exited_threads + LASTING_EXITED_THREADS ||
               spaces->tracker->binaries->last_id >
                   account->swept.last_binary + LASTING_NEW_BINARIES;
    return spaces->ended_count > (sweep_is_crowded(account) ? FEW_ENDED_SPACES
                                  : spaces->tracker->follow_children
                                      ? ENDED_SPACES
                                      : ENDED_SPACES_WITHOUT_CHILDREN);
}

void sweep_begin(struct account *account)
{
    struct tracker *tracker = account->spaces.tracker;

    if (!account->options->lasts)
        return;
    vec_each (process, &tracker->processes)
        vec_each (mapping, &process->image->mappings)
            if (mapping->binary)
                mapping->binary->is_in_use = true;
    binary_cache_evict(tracker->binaries, KEPT_UNMAPPED_BINARIES);
}

/* The first stays as it is, since it stands for the target. */
bool sweep_takes_space(struct account *account, uint32_t number)
{
    return number > 1 && spaces_at(&account->spaces, number)->ended;
}

static bool has_evicted_code(const struct stack_store *store, const struct kept_stack *stack)
{
    for (uint32_t level = 0; level < stack->depth; level++) {
        const struct stack_place *place = pool_bytes(&store->places, stack->places[level]);
        const struct stack_module *module =
            place->function ? NULL : pool_bytes(&store->modules, place->module);

        if (module && module->binary && module->binary->is_evicted)
            return true;
    }
    return false;
}

bool sweep_takes_stack(struct account *account, uint32_t index)
{
    const struct kept_stack *stack = stack_store_at(&account->stacks, index);

    return sweep_takes_space(account, stack->space) || has_evicted_code(&account->stacks, stack);
}

bool sweep_takes_thread(struct account *account, const struct thread_name *name,
                        const struct subtotal *subtotals, size_t count)
{
    /* A live block refers to its thread's slot. */
    while (count && !subtotals[count - 1].holding.live.count)
        count--;
    return name->tid && (sweep_takes_space(account, name->space) || (name->has_exited && !count));
}

void sweep_adopt_totals(struct account *account, const struct totals *totals)
{
    uint32_t index = account_new_totals(account);

    account->totals.items[index] = *totals;
}

/* Threads. */

static void sweep_threads(struct account *account)
{
    for (uint32_t slot = 1; slot < account->threads.count; slot++) {
        struct thread_account *thread = &account->threads.items[slot];

        if (!thread->is_swept &&
            !sweep_takes_thread(account, &thread->name, thread->subtotals, PROCESS_GAUGES))
            continue;
        for (int gauge = 0; gauge < PROCESS_GAUGES; gauge++)
            subtotal_merge_ended(&account->threads.items[0].subtotals[gauge],
                                 &thread->subtotals[gauge]);
        *thread = (struct thread_account){0};
        vec_push(&account->free_slots, slot);
    }

    struct baselines old = TAKE_LEAVING(account->thread_baselines, (struct baselines){0});

    vec_each (baseline, &old.all) {
        bool has_gone = !account->threads.items[baseline->owner].name.tid;

        if (has_gone)
            baseline->metrics.at_exit = (struct amount){0};
        baselines_add(&account->thread_baselines, has_gone ? 0 : baseline->owner, baseline->detail,
                      baseline);
    }
    baselines_deinit(&old);
}

/* Stacks. */

/* The first ended space of each name stands for all of them. */
static uint32_t merged_space(struct sweeper *sweeper, uint32_t number)
{
    struct address_space *space = spaces_at(&sweeper->account->spaces, number);
    uint64_t name[2];

    if (!sweep_takes_space(sweeper->account, number))
        return number;
    memcpy(name, space->name, sizeof(name));

    uint64_t key = hash_mix(hash_mix(space->exited + 1, name[0]), name[1]);

    if (!map_find(&sweeper->merged_spaces, key) &&
        sweeper->merged_spaces.count >= MAX_PROGRAM_NAMES) {
        memset(space->name, 0, sizeof(space->name));
        key = hash_mix(hash_mix(space->exited + 1, 0), 0);
    }

    uint64_t *merged = map_insert(&sweeper->merged_spaces, key, NULL);

    return *merged = *merged ?: number;
}

struct stack_use {
    int64_t allocated;
    bool is_needed, is_held; /* the second: by a live block, or by the source */
};

static int compare_amounts(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Of what the stacks that hold nothing have allocated. */
static int64_t median_allocated(const struct stack_use *uses, size_t count)
{
    AUTO_VEC VEC(int64_t) amounts = {0};

    for (size_t i = 0; i < count; i++)
        if (uses[i].is_needed && !uses[i].is_held)
            vec_push(&amounts, uses[i].allocated);
    vec_sort(&amounts, compare_amounts);
    return amounts.count ? amounts.items[amounts.count / 2] : -1;
}

static struct stack_use *find_uses(struct account *account)
{
    struct stack_use *uses = xcalloc(pool_count(&account->stacks.stacks) + 1, sizeof(*uses));

    vec_each (totals, &account->totals) {
        struct stack_use *use = &uses[totals->stack];

        if (!totals_are_in_use(totals))
            continue;
        use->is_needed = true;
        use->is_held |=
            totals->holding.live.count &&
            !sweep_takes_space(account, stack_store_at(&account->stacks, totals->stack)->space);
        use->allocated += totals->holding.live.bytes;
        for (int i = 0; i < LIFETIME_BUCKETS; i++)
            use->allocated += totals->freed[i].bytes;
    }
    vec_each (row, &account->history.rows)
        uses[row->stack].is_needed = true;
    map_each (entry, &account->stacks.by_id)
        uses[entry->value].is_needed = uses[entry->value].is_held = true;
    return uses;
}

/* Copies the stacks that are still needed into the fresh store. */
static void move_stacks(struct sweeper *sweeper)
{
    struct account *account = sweeper->account;
    size_t count = pool_count(&account->stacks.stacks);
    AUTO_FREE struct stack_use *uses = find_uses(account);
    int64_t retired_up_to =
        account->options->lasts && sweep_is_crowded(account) ? median_allocated(uses, count) : -1;

    for (uint32_t i = 0; i < count; i++) {
        const struct kept_stack *stack = stack_store_at(&account->stacks, i);
        bool is_retired = !uses[i].is_held && (uses[i].allocated <= retired_up_to ||
                                               has_evicted_code(&account->stacks, stack));
        bool has_ended = sweep_takes_space(account, stack->space);
        struct kept_stack header = {merged_space(sweeper, stack->space), stack->kind,
                                    .end = END_RETIRED};

        if (!uses[i].is_needed)
            sweeper->moves[i].to = NOT_COUNTED;
        else if (is_retired)
            sweeper->moves[i] = (struct stack_move){
                stack_store_add(&sweeper->fresh, &header, NULL, 0, NULL, 0), true};
        else
            sweeper->moves[i] = (struct stack_move){
                stack_store_copy(&sweeper->fresh, &account->stacks, i, header.space, has_ended),
                has_ended};
    }
    map_each (entry, &account->stacks.by_id)
        *map_insert(&sweeper->fresh.by_id, entry->key, NULL) = sweeper->moves[entry->value].to;
}

/* Totals. */

/* Writes what the row held at the present peak into `saved`, so that rows can be added together. */
static void fix_share(struct account *account, struct totals *totals,
                      const struct address_space *space)
{
    int64_t peak = account->gauges[totals->gauge].peak;
    struct holding *holding = &totals->holding;

    holding->saved = space->ended && peak >= space->share.ended[totals->gauge]
                         ? (struct sum){0}
                         : held_at_peak(holding, peak);
    holding->epoch = peak;
}

static void add_totals(struct totals *sum, const struct totals *more)
{
    sum_add(&sum->holding.live, more->holding.live);
    sum_add(&sum->holding.saved, more->holding.saved);
    sum->holding.temporary += more->holding.temporary;
    sum->holding.pingpong += more->holding.pingpong;
    for (int i = 0; i < LIFETIME_BUCKETS; i++)
        sum_add(&sum->freed[i], more->freed[i]);
    sum_add(&sum->own_peak, more->own_peak);
    sum->is_merged = true;
}

/* Live blocks refer to their totals by index, so those rows stay where they are. */
static void move_totals(struct sweeper *sweeper)
{
    struct account *account = sweeper->account;

    map_deinit(&account->totals_by_key);
    memset(account->recent_totals, 0, sizeof(account->recent_totals));
    vec_deinit(&account->sizes);
    vec_grow(&account->sizes, pool_count(&sweeper->fresh.stacks));
    vec_each (totals, &account->totals) {
        if (!totals_are_in_use(totals))
            continue;

        uint32_t number = stack_store_at(&account->stacks, totals->stack)->space,
                 index = totals - account->totals.items;
        bool is_held = totals->holding.live.count && !sweep_takes_space(account, number), added;

        fix_share(account, totals, spaces_at(&account->spaces, number));
        totals->size = moved_size(&sweeper->moves[totals->stack], totals->size);
        totals->stack = sweeper->moves[totals->stack].to;
        if (!(totals->size & SIZE_RANGE))
            claim_size(&account->sizes.items[totals->stack], totals->size);

        uint64_t *first =
            map_insert(&account->totals_by_key,
                       totals_key(totals->stack, totals->size, totals->gauge), &added);

        if (added || is_held) {
            *first = index;
        } else {
            add_totals(&account->totals.items[*first], totals);
            *totals = (struct totals){0};
            vec_push(&account->free_totals, index);
        }
    }
}

static void move_baselines(struct sweeper *sweeper)
{
    struct account *account = sweeper->account;
    struct baselines old = TAKE_LEAVING(account->sample_baselines, (struct baselines){0});

    vec_each (baseline, &old.all) {
        const struct stack_move *move = &sweeper->moves[baseline->owner];

        if (move->to != NOT_COUNTED)
            baselines_add(&account->sample_baselines, move->to, moved_size(move, baseline->detail),
                          baseline);
    }
    baselines_deinit(&old);
}

static void sweep_spaces(struct sweeper *sweeper)
{
    struct account *account = sweeper->account;

    for (uint32_t number = 0; number < account->spaces.all.count; number++) {
        struct address_space *space = spaces_at(&account->spaces, number);

        if (!sweep_takes_space(account, number))
            continue;
        mappings_forget_space(account, number);
        account_drop_blocks(account, space);
        if (merged_space(sweeper, number) != number) {
            *space = (struct address_space){0};
            vec_push(&account->free_spaces, number);
            continue;
        }
        space->pid = 0;
        for (int gauge = 0; gauge < PROCESS_GAUGES; gauge++)
            space->share.ended[gauge] = account->gauges[gauge].peak + 1;
    }
    account->spaces.ended_count = 0;
}

void sweep_finish(struct account *account)
{
    AUTO_FREE struct stack_move *moves =
        xcalloc(pool_count(&account->stacks.stacks) + 1, sizeof(*moves));
    struct sweeper sweeper = {account, {.binaries = account->stacks.binaries}, .moves = moves};

    sweep_threads(account);
    move_stacks(&sweeper);
    move_totals(&sweeper);
    move_baselines(&sweeper);
    history_move(&account->history, moves);
    sweep_spaces(&sweeper);
    map_deinit(&sweeper.merged_spaces);
    stack_store_copy_kernel_names(&sweeper.fresh, &account->stacks);
    stack_store_deinit(&account->stacks);
    account->stacks = sweeper.fresh;
    tracker_prune(account->spaces.tracker);
    vec_each (process, &account->spaces.tracker->processes)
        map_insert(&account->stacks.binaries->roots_in_use, process->image->root_fd, NULL);
    account->swept.stacks = MAX(pool_count(&account->stacks.stacks), account->stacks.by_id.count);
    account->swept.exited_threads = account->exited_threads;
    account->swept.last_binary = account->spaces.tracker->binaries->last_id;
}
