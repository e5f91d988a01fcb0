#include "account/account.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "account/mappings.h"

enum {
    /* Beyond this many, the blocks that exited processes have left are listed as one for each sum.
     */
    MOST_DEAD_BLOCKS = 1 << 18,
    THREAD_ROWS = 8192,
    CPU_MASK = (1 << 13) - 1, /* as in struct heap_block */
};

struct account *account_create(const struct capture_options *options, struct tracker *tracker,
                               bool keeps_pointers)
{
    struct account *account = xcalloc(1, sizeof(*account));

    account->options = options;
    account->keeps_pointers = keeps_pointers;
    account->spaces.tracker = tracker;
    account->stacks.binaries = tracker->binaries;
    account->max_blocks = options->max_allocations;
    account->random = kernel_now();
    vec_each (process, &tracker->processes)
        process->space = 0;
    return account;
}

void account_destroy(struct account *account)
{
    if (!account)
        return;
    mappings_deinit(account);
    stack_store_deinit(&account->stacks);
    vec_each (space, &account->spaces.all)
        block_table_deinit(&space->blocks);
    vec_deinit(&account->spaces.all);
    vec_deinit(&account->timeline.points);
    history_deinit(&account->history);
    baselines_deinit(&account->sample_baselines);
    baselines_deinit(&account->thread_baselines);
    vec_deinit(&account->totals);
    vec_deinit(&account->free_totals);
    vec_deinit(&account->free_spaces);
    vec_deinit(&account->free_slots);
    vec_deinit(&account->sizes);
    vec_deinit(&account->threads);
    vec_deinit(&account->pointers);
    map_deinit(&account->totals_by_key);
    map_deinit(&account->pointers_by_key);
    free(account);
}

void account_enter(struct account *account, enum phase phase, uint64_t time)
{
    account->phase = phase;
    account->entered[phase] = time;
    if (account->entered[PHASE_RECORDING] && !account->spaces.target_ended)
        spaces_measure(&account->spaces);
}

static uint64_t next_random(struct account *account)
{
    return hash_number(hash_number(++account->random));
}

bool account_draws(struct account *account)
{
    return next_random(account) % account->options->sample_every == 0;
}

struct thread_account *account_thread(struct account *account, uint32_t slot)
{
    if (slot >= account->threads.count)
        vec_grow(&account->threads, slot + 1 - account->threads.count);
    return &account->threads.items[slot];
}

uint32_t account_new_space(struct account *account)
{
    if (account->free_spaces.count)
        return account->free_spaces.items[--account->free_spaces.count];
    return MAX(account->spaces.all.count, 1);
}

uint32_t account_new_slot(struct account *account)
{
    if (account->free_slots.count)
        return account->free_slots.items[--account->free_slots.count];
    return account->threads.count < THREAD_ROWS ? MAX(account->threads.count, 1) : 0;
}

uint32_t account_new_totals(struct account *account)
{
    if (account->free_totals.count)
        return account->free_totals.items[--account->free_totals.count];
    vec_grow(&account->totals, 1);
    return account->totals.count - 1;
}

static uint64_t key_of(uint32_t space, uint64_t address)
{
    return address ^ hash_number(space);
}

static __attribute__((noinline)) uint32_t look_up_totals(struct account *account, uint32_t stack,
                                                         uint64_t size, uint32_t gauge)
{
    bool added;

    if (stack >= account->sizes.count)
        vec_grow(&account->sizes, stack + 1 - account->sizes.count);
    size = claim_size(&account->sizes.items[stack], size) ? size : size_range(size);

    uint64_t *index = map_insert(&account->totals_by_key, totals_key(stack, size, gauge), &added);

    if (added) {
        *index = account_new_totals(account);
        account->totals.items[*index] =
            (struct totals){.stack = stack, .size = size, .gauge = gauge};
    }
    return *index;
}

static inline uint32_t find_totals(struct account *account, uint32_t stack, uint64_t size,
                                   uint32_t gauge)
{
    if (gauge != GAUGE_OF_KIND + KIND_HEAP || size > UINT32_MAX)
        return look_up_totals(account, stack, size, gauge);

    /* A stack's sizes are neighbours here, and so share the cache's lines. */
    struct recent_totals *recent =
        &account->recent_totals[((stack * 0x9e3779b1 >> (32 - RECENT_TOTALS_BITS)) + size) %
                                ARRAY_SIZE(account->recent_totals)];

    if (recent->stack != stack || recent->size != size || !recent->number)
        *recent =
            (struct recent_totals){stack, size, look_up_totals(account, stack, size, gauge) + 1};
    return recent->number - 1;
}

static __attribute__((noinline)) struct subtotal *find_pointer(struct account *account,
                                                               uint32_t space, uint64_t address)
{
    bool added;
    uint64_t *index = map_insert(&account->pointers_by_key, key_of(space, address), &added);

    if (added) {
        *index = account->pointers.count;
        vec_push(&account->pointers, {.address = address});
    }
    return &account->pointers.items[*index].subtotal;
}

/* So that the functions below find the caller's rows with no check. */
static inline void add_rows(struct account *account, uint32_t space, uint32_t slot)
{
    spaces_at(&account->spaces, space);
    account_thread(account, slot);
}

static inline struct block_table *blocks_of(struct account *account, uint32_t space)
{
    return &account->spaces.all.items[space].blocks;
}

static inline struct accounts accounts_of(struct account *account, const struct live_block *block)
{
    struct totals *totals = &account->totals.items[block->totals];

    return (struct accounts){
        .gauges = account->gauges,
        .totals = totals,
        .thread = &account->threads.items[block->slot].subtotals[totals->gauge],
        .pointer =
            account->keeps_pointers ? find_pointer(account, block->space, block->address) : NULL,
        .share = &account->spaces.all.items[block->space].share,
    };
}

static inline struct live_block post_block(struct account *account, const struct caller *caller,
                                           uint64_t address, uint64_t size, uint32_t stack,
                                           enum memory_kind kind, uint64_t period)
{
    struct live_block block = {
        address,      caller->time,          {size, 1}, size, .space = caller->space,
        caller->slot, caller->cpu & CPU_MASK};

    if (period && size) {
        block.amount.bytes = sample_weight(size, period);
        block.amount.count = sample_count(size, block.amount.bytes, next_random(account));
        block.half = sample_half(size, period, next_random(account));
    }
    block.totals = find_totals(account, stack, size, deciding_gauge(kind, block.half));

    struct accounts accounts = accounts_of(account, &block);
    struct thread_account *thread = &account->threads.items[block.slot];

    if (accounts.pointer)
        accounts.pointer->stack = stack;
    post_allocation(&accounts, &(struct posting){block.amount, .time = block.born, .kind = kind,
                                                 .half = block.half});
    thread->latest[kind].address = address;
    thread->latest[kind].born = block.born;
    return block;
}

static inline void post_release(struct account *account, const struct caller *caller,
                                const struct live_block *block, struct sum freed,
                                enum memory_kind kind, bool is_temporary)
{
    struct accounts accounts = accounts_of(account, block);

    post_free(&accounts, &(struct posting){
                             .change = {-freed.bytes, -freed.count},
                             .time = caller->time,
                             .born = block->born,
                             .kind = kind,
                             .half = block->half,
                             .temporary = is_temporary,
                             .pingpong = (caller->cpu & CPU_MASK) != block->cpu,
                         });
}

static bool is_latest(struct account *account, const struct caller *caller,
                      const struct live_block *block, enum memory_kind kind)
{
    const struct thread_account *thread = account_thread(account, block->slot);

    return caller->slot == block->slot && thread->latest[kind].address == block->address &&
           thread->latest[kind].born == block->born;
}

struct live_block account_post_block(struct account *account, const struct caller *caller,
                                     uint64_t address, uint64_t size, uint32_t stack)
{
    add_rows(account, caller->space, caller->slot);
    return post_block(account, caller, address, size, stack, KIND_MMAP, 0);
}

void account_post_free(struct account *account, const struct caller *caller,
                       const struct live_block *block, struct sum freed)
{
    post_release(account, caller, block, freed, KIND_MMAP,
                 is_latest(account, caller, block, KIND_MMAP));
}

/* The heap. */

static inline struct heap_block pack(const struct live_block *block)
{
    struct heap_block packed = {
        .address = block->address,
        .born = block->born,
        .size = block->size,
        .cpu = block->cpu,
        .totals = block->totals,
        .slot = block->slot,
    };

    if (block->half) {
        packed.half = block->half;
        packed.is_rounded_up =
            block->amount.count > sample_count(block->size, block->amount.bytes, 0);
    }
    return packed;
}

struct live_block account_unpack(const struct account *account, uint32_t space,
                                 const struct heap_block *packed)
{
    struct live_block block = {packed->address, packed->born,   {packed->size, 1},
                               packed->size,    packed->totals, space,
                               packed->slot,    packed->cpu,    packed->half};

    if (block.half) {
        block.amount.bytes = sample_weight(block.size, account->options->sample_bytes);
        block.amount.count =
            sample_count(block.size, block.amount.bytes, 0) + packed->is_rounded_up;
    }
    return block;
}

static inline bool take_block(struct account *account, uint32_t space, uint64_t address,
                              struct live_block *block)
{
    struct heap_block packed;

    if (!block_table_take(blocks_of(account, space), address, &packed))
        return false;
    *block = account_unpack(account, space, &packed);
    account->block_count--;
    return true;
}

bool account_take(struct account *account, uint32_t space, uint64_t address,
                  struct live_block *block)
{
    return account->phase != PHASE_CLOSED && space < account->spaces.all.count &&
           take_block(account, space, address, block);
}

void account_release(struct account *account, const struct caller *caller,
                     const struct live_block *block, bool is_temporary)
{
    post_release(account, caller, block, block->amount, KIND_HEAP, is_temporary);
}

void account_put_back(struct account *account, const struct live_block *block)
{
    struct block_table *table = &spaces_at(&account->spaces, block->space)->blocks;
    struct heap_block *place = block_table_claim(table, block->address);

    if (!place->address) {
        *place = pack(block);
        account->block_count++;
    }
}

static __attribute__((noinline)) void release_sampled(struct account *account, struct caller caller,
                                                      struct live_block block, bool is_temporary)
{
    account_release(account, &caller, &block, is_temporary);
}

int64_t account_free(struct account *account, const struct caller *caller, uint64_t address)
{
    struct live_block block;

    if (!account_take(account, caller->space, address, &block))
        return 0;
    account_release(account, caller, &block, is_latest(account, caller, &block, KIND_HEAP));
    return block.amount.bytes;
}

static __attribute__((noinline)) struct heap_block post_sampled(struct account *account,
                                                                struct caller caller,
                                                                uint64_t address, uint64_t size,
                                                                uint32_t stack)
{
    struct live_block block = post_block(account, &caller, address, size, stack, KIND_HEAP,
                                         account->options->sample_bytes);

    return pack(&block);
}

static __attribute__((noinline)) void release_missed(struct account *account, struct caller caller,
                                                     const struct heap_block *place)
{
    struct live_block missed = account_unpack(account, caller.space, place);

    account_release(account, &caller, &missed, false);
    account->losses[LOSS_MISSED_FREES]++;
    account->block_count--;
}

static inline void add_block(struct account *account, struct caller caller, uint64_t address,
                             uint64_t size, uint32_t stack)
{
    struct block_table *table = blocks_of(account, caller.space);

    if (account->block_count >= account->max_blocks && !block_table_has(table, address)) {
        account->threads.items[caller.slot].latest[KIND_HEAP].address = 0;
        account->losses[LOSS_BLOCKS]++;
        return;
    }

    struct heap_block *place = block_table_claim(table, address);

    if (place->address)
        release_missed(account, caller, place);
    account->block_count++;
    if (account->options->sample_bytes) {
        *place = post_sampled(account, caller, address, size, stack);
        return;
    }

    struct live_block block = post_block(account, &caller, address, size, stack, KIND_HEAP, 0);

    *place = pack(&block);
}

void account_allocate(struct account *account, const struct caller *caller, uint64_t address,
                      uint64_t size, uint32_t stack)
{
    add_rows(account, caller->space, caller->slot);
    if (stack == NOT_COUNTED)
        account->threads.items[caller->slot].latest[KIND_HEAP].address = 0;
    else
        add_block(account, *caller, address, size, stack);
}

static inline bool is_freed_next(const struct heap_call *call)
{
    return call[1].is_temporary && call[1].address == call->address;
}

/*
 * A block that the next call frees needs no place in the table. This takes as many as come in a row
 * and make no new peak, and gives the call after them. An address that is in the table was freed
 * unseen, which is left to add_block().
 */
static __attribute__((noinline, flatten)) const struct heap_call *
apply_passing_blocks(struct account *account, uint32_t space, uint32_t slot,
                     const struct heap_call *call, const struct heap_call *end)
{
    const uint32_t gauge = GAUGE_OF_KIND + KIND_HEAP;
    const struct block_table *blocks = blocks_of(account, space);
    struct thread_account *thread = &account->threads.items[slot];

    do {
        uint32_t totals = find_totals(account, call->stack, call->size, gauge);
        struct posting posting = {.change = {-call->size, -1},
                                  .time = call[1].time,
                                  .born = call->time,
                                  .pingpong = (call->cpu ^ call[1].cpu) & CPU_MASK};

        if (!post_passing_block(&account->gauges[gauge], &account->totals.items[totals],
                                &thread->subtotals[gauge], &posting))
            break;
        call += 2;
    } while (call + 1 < end && !call->is_free && is_freed_next(call) &&
             (call->address == call[-1].address || !block_table_has(blocks, call->address)));
    thread->latest[KIND_HEAP].address = 0;
    return call;
}

/* All is inlined here, so that what is constant for exact heap blocks folds away. */
__attribute__((flatten)) void account_apply_calls(struct account *account, uint32_t space,
                                                  uint32_t slot, const struct heap_call *calls,
                                                  size_t count)
{
    bool takes_pairs = !account->options->sample_bytes && !account->keeps_pointers;

    add_rows(account, space, slot);
    for (const struct heap_call *call = calls, *end = calls + count; call < end; call++) {
        if (!call->is_free && call + 1 < end && is_freed_next(call) && takes_pairs &&
            account->block_count < account->max_blocks &&
            !block_table_has(blocks_of(account, space), call->address) &&
            (call = apply_passing_blocks(account, space, slot, call, end)) == end)
            break;

        struct caller caller = {call->time, space, call->cpu, slot};
        struct live_block block;

        if (!call->is_free) {
            add_block(account, caller, call->address, call->size, call->stack);
        } else if (take_block(account, space, call->address, &block)) {
            /* Another thread may have freed the latest block, and been given its address. */
            bool is_temporary = call->is_temporary && block.slot == slot;

            if (block.half)
                release_sampled(account, caller, block, is_temporary);
            else
                account_release(account, &caller, &block, is_temporary);
        }
    }
}

/* Once the target has exited, the blocks are the result. */
static void retire_blocks(struct account *account, struct address_space *space)
{
    account->block_count -= space->blocks.count;
    if (space->exited && space->blocks.count &&
        (space->is_root || account->spaces.target_ended ||
         account->dead_blocks + space->blocks.capacity <= MOST_DEAD_BLOCKS))
        account->dead_blocks += space->blocks.capacity;
    else
        block_table_deinit(&space->blocks);
}

void account_end_space(struct account *account, uint32_t number, int wait_status, uint64_t time)
{
    struct spaces *spaces = &account->spaces;
    struct address_space *space = spaces_at(spaces, number);

    const struct process_image *image = spaces_image(spaces, number, space->since);

    if (image)
        strncpy(space->name, image->name, sizeof(space->name));
    spaces->ended_count++;
    space->ended = time;
    space->exited = wait_status != -1;
    end_share(account->gauges, &space->share);
    spaces->alive -= spaces->alive > 0;
    if (space->exited && space->is_root && spaces->roots_alive && --spaces->roots_alive == 0)
        spaces->target_killed = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    /* A daemon that is followed runs on after the command that started it. */
    if (space->exited && !spaces->roots_alive && !spaces->target_ended &&
        (account->options->children != CHILDREN_ALL || spaces->target_killed || !spaces->alive))
        spaces->target_ended = time;
    retire_blocks(account, space);
}

void account_drop_blocks(struct account *account, struct address_space *space)
{
    account->dead_blocks -= space->blocks.capacity;
    block_table_deinit(&space->blocks);
}
