/*
 * replay FILE THREADS: makes the calls that test_model.py wrote into FILE. The threads run freely,
 * except that the calls on one slot keep their order.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>

#include "scenario.h"

enum call {
    MALLOC,
    CALLOC,
    MEMALIGN,
    POSIX_MEMALIGN,
    REALLOC,
    REALLOCARRAY,
    FREE,
    FAIL,
    MMAP,
    MUNMAP,
    MREMAP,
};

struct step {
    uint32_t thread, site, call, slot, turn, a, b, c, d;
};

enum {
    PAGE = 4096
};

static struct step steps[1 << 17];
static size_t step_count;
static struct {
    uint32_t turn;
    void *block;
} slots[1024];

static void *page(const struct step *step, uint32_t number)
{
    /* Far from where the kernel puts the allocator's own mappings. */
    return (void *)(0x200000000000 + ((uintptr_t)step->slot << 30) + number * PAGE);
}

static FRAME int perform(const struct step *s, void **block)
{
    volatile size_t huge = SIZE_MAX / 4;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;

    switch (s->call) {
    case MALLOC:
        return !(*block = malloc(s->a * s->b));
    case CALLOC:
        return !(*block = calloc(s->a, s->b));
    case MEMALIGN:
        return !(*block = memalign(64, s->a * s->b));
    case POSIX_MEMALIGN:
        return posix_memalign(block, 256, s->a * s->b);
    case REALLOC:
        return !(*block = realloc(*block, s->a * s->b));
    case REALLOCARRAY:
        return !(*block = reallocarray(*block, s->a, s->b));
    case FREE:
        if (*block && s->a % 4 == 0)
            USE(realloc(*block, 0));
        else
            free(*block);
        *block = NULL;
        return 0;
    case FAIL:
        return malloc(huge) || realloc(*block, huge) || calloc(huge, huge) ||
               mmap(NULL, huge, PROT_READ, flags, -1, 0) != MAP_FAILED;
    case MMAP:
        return mmap(page(s, s->a), s->b * PAGE, PROT_READ, flags | MAP_FIXED, -1, 0) == MAP_FAILED;
    case MUNMAP:
        return munmap(page(s, s->a), s->b * PAGE);
    default:
        return mremap(page(s, s->a), s->b * PAGE, s->d * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                      page(s, s->c)) == MAP_FAILED;
    }
}

#define SITE(name)                                                                                 \
    static FRAME int name(const struct step *step, void **block)                                   \
    {                                                                                              \
        return perform(step, block);                                                               \
    }
SITE(site_0)
SITE(site_1)
SITE(site_2)
SITE(site_3)
SITE(site_4)

static void *work(void *thread)
{
    static int (*const sites[])(const struct step *, void **) = {site_0, site_1, site_2, site_3,
                                                                 site_4};

    for (const struct step *step = steps; step < steps + step_count; step++) {
        if (step->thread != (uintptr_t)thread)
            continue;
        while (__atomic_load_n(&slots[step->slot].turn, __ATOMIC_ACQUIRE) != step->turn)
            sched_yield();
        if (sites[step->site](step, &slots[step->slot].block))
            _exit(91);
        __atomic_add_fetch(&slots[step->slot].turn, 1, __ATOMIC_RELEASE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long count = argc == 3 ? atol(argv[2]) : 0;

    step_count = read(open(argv[1], O_RDONLY), steps, sizeof(steps)) / sizeof(steps[0]);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    work(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
