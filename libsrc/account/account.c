#include "account/account.h"

#include <sys/wait.h>

#include "account/mappings.h"

struct account *account_create(const struct capture_options *options, struct tracker *tracker,
                               bool keeps_pointers)
{
    struct account *account = xcalloc(1, sizeof(*account));

    account->options = options;
    account->keeps_pointers = keeps_pointers;
    account->spaces.tracker = tracker;
    account->stacks.binaries = tracker->binaries;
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
    vec_deinit(&account->blocks);
    map_deinit(&account->totals_by_key);
    map_deinit(&account->pointers_by_key);
    map_deinit(&account->blocks_by_key);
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

bool account_wants(struct account *account, uint64_t size)
{
    const struct capture_options *options = account->options;

    return account->phase == PHASE_RECORDING && size >= options->min_size &&
           size <= options->max_size &&
           (options->sample_every <= 1 || next_random(account) % options->sample_every == 0);
}

struct thread_account *account_thread(struct account *account, uint32_t slot)
{
    if (slot >= account->threads.count)
        vec_grow(&account->threads, slot + 1 - account->threads.count);
    return &account->threads.items[slot];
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

static uint32_t find_totals(struct account *account, uint32_t stack, uint64_t size, uint32_t gauge)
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

static struct subtotal *find_pointer(struct account *account, const struct live_block *block)
{
    bool added;
    uint64_t *index =
        map_insert(&account->pointers_by_key, key_of(block->space, block->address), &added);

    if (added) {
        *index = account->pointers.count;
        vec_push(&account->pointers, {.address = block->address});
    }
    return &account->pointers.items[*index].subtotal;
}

static struct accounts accounts_of(struct account *account, const struct live_block *block)
{
    struct totals *totals = &account->totals.items[block->totals];

    return (struct accounts){
        .gauges = account->gauges,
        .totals = totals,
        .thread = &account_thread(account, block->slot)->subtotals[totals->gauge],
        .pointer = account->keeps_pointers ? find_pointer(account, block) : NULL,
        .share = &spaces_at(&account->spaces, block->space)->share,
    };
}

struct live_block account_post_block(struct account *account, const struct caller *caller,
                                     uint64_t address, uint64_t size, uint32_t stack)
{
    enum memory_kind kind = stack_store_at(&account->stacks, stack)->kind;
    uint64_t period = kind == KIND_HEAP && size ? account->options->sample_bytes : 0;
    struct live_block block = {address,      caller->time, {size, 1}, .space = caller->space,
                               caller->slot, caller->cpu};

    if (period) {
        block.amount.bytes = sample_weight(size, period);
        block.amount.count = sample_count(size, block.amount.bytes, next_random(account));
        block.half = sample_half(size, period, next_random(account));
    }
    block.totals = find_totals(account, stack, size, deciding_gauge(kind, block.half));

    struct accounts accounts = accounts_of(account, &block);

    if (accounts.pointer)
        accounts.pointer->stack = stack;
    post_allocation(&accounts, &(struct posting){block.amount, .time = block.born, .kind = kind,
                                                 .half = block.half});
    account_thread(account, block.slot)->latest[kind] = block;
    return block;
}

void account_post_free(struct account *account, const struct caller *caller,
                       const struct live_block *block, struct sum freed)
{
    struct accounts accounts = accounts_of(account, block);
    enum memory_kind kind = stack_store_at(&account->stacks, accounts.totals->stack)->kind;
    const struct live_block *latest = &account_thread(account, block->slot)->latest[kind];

    post_free(&accounts,
              &(struct posting){
                  .change = {-freed.bytes, -freed.count},
                  .time = caller->time,
                  .born = block->born,
                  .kind = kind,
                  .half = block->half,
                  .temporary = caller->slot == block->slot && latest->address == block->address &&
                               latest->born == block->born,
                  .pingpong = caller->cpu != block->cpu,
              });
}

/* The last block takes its place. */
static void remove_block(struct account *account, size_t index)
{
    struct live_block *block = &account->blocks.items[index], *last = vec_last(&account->blocks);

    *map_find(&account->blocks_by_key, key_of(last->space, last->address)) = index;
    map_remove(&account->blocks_by_key, key_of(block->space, block->address));
    *block = *last;
    account->blocks.count--;
}

int64_t account_free(struct account *account, const struct caller *caller, uint64_t address)
{
    const uint64_t *index = map_find(&account->blocks_by_key, key_of(caller->space, address));

    if (!index || account->phase == PHASE_CLOSED)
        return 0;

    struct live_block block = account->blocks.items[*index];

    remove_block(account, *index);
    account_post_free(account, caller, &block, block.amount);
    return block.amount.bytes;
}

void account_allocate(struct account *account, const struct caller *caller, uint64_t address,
                      uint64_t size, uint32_t stack)
{
    uint64_t key = key_of(caller->space, address);

    account_thread(account, caller->slot)->latest[KIND_HEAP].address = 0;
    if (stack == NOT_COUNTED)
        return;
    if (map_find(&account->blocks_by_key, key)) {
        account_free(account, caller, address);
        account->losses[LOSS_MISSED_FREES]++;
    }
    if (account->blocks.count >= account->options->max_allocations) {
        account->losses[LOSS_BLOCKS]++;
        return;
    }
    *map_insert(&account->blocks_by_key, key, NULL) = account->blocks.count;
    vec_push(&account->blocks, account_post_block(account, caller, address, size, stack));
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
    if (space->exited && space->is_root && --spaces->roots_alive == 0) {
        spaces->target_ended = time;
        spaces->target_killed = WIFSIGNALED(wait_status);
    }
}

void account_drop_blocks(struct account *account, struct address_space *space)
{
    for (size_t i = account->blocks.count; i--;)
        if (account->blocks.items[i].space == space - account->spaces.all.items)
            remove_block(account, i);
}
