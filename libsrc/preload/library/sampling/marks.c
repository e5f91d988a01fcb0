#include "preload/library/sampling/marks.h"

#include "preload/library/memory_locks.h"
#include "preload/library/system.h"

void *mark_roots[MARK_ROOTS];
uint32_t mark_counts[MARK_COUNTS];
bool marks_incomplete;

static void *child_at(void **place, size_t size)
{
    void *child = __atomic_load_n(place, __ATOMIC_ACQUIRE);

    /* Once nodes are missing they stay so: a new one would hide the blocks that had no mark. */
    if (child || __atomic_load_n(&marks_incomplete, __ATOMIC_RELAXED))
        return child;
    void *fresh = map_zeros(NULL, size);

    if (!fresh) {
        __atomic_store_n(&marks_incomplete, true, __ATOMIC_RELAXED);
        return NULL;
    }
    if (__atomic_compare_exchange_n(place, &child, fresh, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return fresh;
    raw_syscall(SYS_munmap, fresh, size);
    return child;
}

void mark_set(uintptr_t block)
{
    void **node = child_at(mark_root(block), MARK_FAN * sizeof(void *));

    __atomic_fetch_add(mark_count(block), 1, __ATOMIC_RELAXED);
    if (node && child_at(mark_branch(node, block), MARK_WORDS * sizeof(uint64_t)) &&
        __atomic_fetch_or(mark_word(block), mark_bit(block), __ATOMIC_RELAXED) & mark_bit(block))
        __atomic_fetch_sub(mark_count(block), 1, __ATOMIC_RELAXED);
}

void mark_clear(uintptr_t block)
{
    uint64_t *word = mark_word(block);

    if (word && __atomic_fetch_and(word, ~mark_bit(block), __ATOMIC_RELAXED) & mark_bit(block))
        __atomic_fetch_sub(mark_count(block), 1, __ATOMIC_RELAXED);
}
