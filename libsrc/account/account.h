/*
 * The account of one window: all that a source has reported, added up by the rules of accounting.h.
 * A source calls these functions in the order in which things happened, from one thread at a time.
 * One that adds up some blocks elsewhere, as BPF does, adds those to the tally when it is read.
 */
#pragma once

#include "account/heap_call.h"
#include "account/history.h"
#include "account/losses.h"
#include "account/periods.h"
#include "account/spaces.h"
#include "account/stacks.h"
#include "account/timeline.h"

/* In place of a stack's index, for a call whose new block is not to be counted. */
#define NOT_COUNTED UINT32_MAX

/* Who made a call, and when. */
struct caller {
    uint64_t time;
    uint32_t space, cpu;
    uint32_t slot; /* the source's number for the thread; 0 stands for all that have none */
};

struct live_block {
    uint64_t address, born;
    struct sum amount; /* its weight, if it was sampled */
    uint64_t size;
    uint32_t totals, space, slot, cpu, half;
};

struct thread_account {
    struct thread_name name;
    bool is_swept; /* the source has handed it over to the sweep that is under way */
    struct subtotal subtotals[PROCESS_GAUGES]; /* by deciding gauge */
    struct {
        uint64_t address, born;
    } latest[KIND_MMAP + 1]; /* block of each kind; its free would make it temporary */
};

struct pointer_account {
    uint64_t address;
    struct subtotal subtotal;
};

enum {
    RECENT_TOTALS_BITS = 12
};

/* In front of `sizes` and `totals_by_key`, for exact heap blocks. */
struct recent_totals {
    uint32_t stack, size;
    uint32_t number; /* the index plus 1 */
};

struct account {
    const struct capture_options *options;
    bool keeps_pointers; /* start --pointers */
    bool is_unsweepable; /* the source refers to it in ways that a sweep would break */
    enum phase phase;
    uint64_t entered[PHASE_COUNT]; /* when; 0 for a phase that has not come */

    struct spaces spaces;
    struct stack_store stacks;
    struct gauge gauges[GAUGES];
    struct timeline timeline;
    struct history history;
    uint64_t period_began; /* 0 in the first */
    struct baselines sample_baselines, thread_baselines;
    uint64_t losses[LOSS_COUNT];

    VEC(struct totals) totals;          /* their `stack` is an index into `stacks` */
    VEC(struct stack_sizes) sizes;      /* by stack */
    VEC(struct thread_account) threads; /* by slot */
    VEC(struct pointer_account) pointers;
    struct map totals_by_key, pointers_by_key;
    struct recent_totals recent_totals[1 << RECENT_TOTALS_BITS];
    size_t block_count, max_blocks; /* of the heap, in the spaces that last */
    size_t dead_blocks;             /* the places that ended spaces still take */
    void *mapped_ranges;            /* see mappings.c */
    uint64_t exited_threads;

    /* See sweep.h. The source gives out the free numbers again. */
    VEC(uint32_t) free_totals, free_spaces, free_slots;
    struct {
        uint64_t stacks, exited_threads, last_binary;
    } swept; /* as they were after the latest sweep */
    uint64_t random;
};

struct account *account_create(const struct capture_options *options, struct tracker *tracker,
                               bool keeps_pointers);
void account_destroy(struct account *account);

void account_enter(struct account *account, enum phase phase, uint64_t time);

/* True once in -s times, at random. */
bool account_draws(struct account *account);

/* Whether an allocation of this size counts now, by the phase, -z, -Z and -s. */
static inline bool account_wants(struct account *account, uint64_t size)
{
    const struct capture_options *options = account->options;

    return account->phase == PHASE_RECORDING && size >= options->min_size &&
           size <= options->max_size && (options->sample_every <= 1 || account_draws(account));
}

/* For a source that numbers nothing itself. The second gives 0 once all rows are taken. */
uint32_t account_new_space(struct account *account);
uint32_t account_new_slot(struct account *account);

/* The pointer holds until the next call. */
struct thread_account *account_thread(struct account *account, uint32_t slot);

/* Under --sample-bytes, the source has chosen the block, and the account weighs it. */
void account_allocate(struct account *account, const struct caller *caller, uint64_t address,
                      uint64_t size, uint32_t stack);

/* Gives the bytes freed: 0 for a block that the window does not have. */
int64_t account_free(struct account *account, const struct caller *caller, uint64_t address);

/*
 * The same in two steps, for a resize, whose old address may be given out before it is known to
 * have succeeded, and for a source that knows by itself whether a block was temporary.
 */
bool account_take(struct account *account, uint32_t space, uint64_t address,
                  struct live_block *block);
void account_release(struct account *account, const struct caller *caller,
                     const struct live_block *block, bool is_temporary);
void account_put_back(struct account *account, const struct live_block *block);

/*
 * Makes a later call about that address quicker. The space must have been opened. GCC drops the
 * call of a function that does nothing but prefetch.
 */
static inline __attribute__((always_inline)) void account_prefetch(const struct account *account,
                                                                   uint32_t space, uint64_t address)
{
    block_table_prefetch(&account->spaces.all.items[space].blocks, address);
}

/*
 * Calls that one thread has made in a row, in less time than one by one. The allocations are those
 * that account_wants().
 */
void account_apply_calls(struct account *account, uint32_t space, uint32_t slot,
                         const struct heap_call *calls, size_t count);

struct live_block account_unpack(const struct account *account, uint32_t space,
                                 const struct heap_block *packed);

/* Takes the space's blocks off the running total. `wait_status` is -1 for an exec. */
void account_end_space(struct account *account, uint32_t number, int wait_status, uint64_t time);

/* For mappings.c, whose blocks are freed in parts. */
struct live_block account_post_block(struct account *account, const struct caller *caller,
                                     uint64_t address, uint64_t size, uint32_t stack);
void account_post_free(struct account *account, const struct caller *caller,
                       const struct live_block *block, struct sum freed);

/* For sweep.c. The first gives the index of an empty row. */
uint32_t account_new_totals(struct account *account);
void account_drop_blocks(struct account *account, struct address_space *space);
