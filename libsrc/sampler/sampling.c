#include "sampler/sampling.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/map.h"
#include "sampler/distance.h"

enum {
    RESIZE_SLOTS = 1024,
    PAUSE_NS = 50000,
    MOST_PAUSES = 20000
};

__thread struct thread_state thread;

/* Counts threads and forks, so that each has a random sequence of its own. */
static uint64_t seeds;

/*
 * The marked blocks that are inside realloc. Only its result tells whether the block was freed,
 * and by then another thread may have the address. If that one samples it, it waits for the report.
 */
static uintptr_t resizing[RESIZE_SLOTS];

static uint64_t next_random(void)
{
    if (!thread.random) {
        const uint8_t *bytes = (const uint8_t *)getauxval(AT_RANDOM);
        uint64_t seed = __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);

        for (int i = 0; i < 16; i++)
            seed = hash_number(seed + bytes[i]);
        thread.random = seed;
    }
    return hash_number(hash_number(++thread.random));
}

static uintptr_t *resize_slot(uintptr_t block)
{
    return &resizing[hash_number(block) % RESIZE_SLOTS];
}

static void await_resize(uintptr_t block)
{
    uintptr_t *slot = resize_slot(block);
    const struct timespec pause = {.tv_nsec = PAUSE_NS};
    int never = 0;

    /* By a futex, which any seccomp filter of a threaded program allows. */
    for (int i = 0; i < MOST_PAUSES && __atomic_load_n(slot, __ATOMIC_ACQUIRE) == block; i++)
        quiet_syscall(SYS_futex, (long)&never, FUTEX_WAIT_PRIVATE, 0, (long)&pause, 0, 0);
    /* A signal handler may have jumped out of that realloc for good. */
    __atomic_compare_exchange_n(slot, &block, 0, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

uintptr_t count_slowly(uintptr_t block, uint64_t size)
{
    uint32_t period = current_period();

    if (!period || thread.is_ours)
        return block;
    if (thread.period != period) {
        thread.period = period;
        thread.left = sample_distance(next_random(), period);
    }
    if (size <= thread.left) {
        thread.left -= size;
        return block;
    }
    /* A realloc that is made of free and malloc must not wait for itself. */
    if (block == thread.resizing)
        end_resize(true);
    /* The process has no memory, so a fresh distance from the block's end is exact. */
    thread.left = sample_distance(next_random(), period);
    thread.sampled = block;
    thread.sampled_at = thread.blocks;
    await_resize(block);
    mark_set(block);
    report_alloc(block, size, period);
    return block;
}

static void report_freed(uintptr_t block)
{
    report_free(block, block == thread.sampled && thread.blocks == thread.sampled_at);
}

void free_marked(uintptr_t block)
{
    mark_clear(block);
    report_freed(block);
}

void begin_resize(uintptr_t block)
{
    uintptr_t empty = 0;

    mark_clear(block);
    if (!thread.resizing && __atomic_compare_exchange_n(resize_slot(block), &empty, block, false,
                                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
        thread.resizing = block;
    else /* This is rare, and a failure on top of it is rarer still. */
        report_freed(block);
}

void end_resize(bool is_freed)
{
    uintptr_t block = thread.resizing;

    thread.resizing = 0;
    if (is_freed)
        report_freed(block);
    else
        mark_set(block);
    __atomic_compare_exchange_n(resize_slot(block), &block, 0, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

void before_fork(void)
{
    __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);
}

void after_fork_in_child(void)
{
    seeds = hash_number(seeds);
    thread = (struct thread_state){0};
    for (size_t i = 0; i < RESIZE_SLOTS; i++)
        if (resizing[i])
            resizing[i] = 0;
}
