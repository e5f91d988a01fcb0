#include "sampler/marks.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "sampler/probes.h"

void *mark_roots[MARK_FAN];
bool marks_incomplete;

static void *child_at(void **place, size_t size)
{
    void *child = __atomic_load_n(place, __ATOMIC_ACQUIRE);

    /* Once nodes are missing they stay so: a new one would hide the blocks that had no mark. */
    if (child || __atomic_load_n(&marks_incomplete, __ATOMIC_RELAXED))
        return child;
    long fresh = quiet_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (fresh < 0) {
        __atomic_store_n(&marks_incomplete, true, __ATOMIC_RELAXED);
        return NULL;
    }
    if (__atomic_compare_exchange_n(place, &child, (void *)fresh, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return (void *)fresh;
    quiet_syscall(SYS_munmap, fresh, size, 0, 0, 0, 0);
    return child;
}

void mark_set(uintptr_t block)
{
    void **node = child_at(mark_root(block), MARK_FAN * sizeof(void *));

    if (node && child_at(mark_branch(node, block), MARK_WORDS * sizeof(uint64_t)))
        __atomic_fetch_or(mark_word(block), mark_bit(block), __ATOMIC_RELAXED);
}

void mark_clear(uintptr_t block)
{
    uint64_t *word = mark_word(block);

    if (word)
        __atomic_fetch_and(word, ~mark_bit(block), __ATOMIC_RELAXED);
}
