/* Stands in for Google's TCMalloc: each of these functions has its own copy of the allocator. */
#include <stddef.h>

struct sized {
    void *block;
    size_t size;
};

static char arena[64 << 20];
static size_t used;

static inline __attribute__((always_inline)) void *carve(size_t size)
{
    return arena + __atomic_fetch_add(&used, (size + 63) / 64 * 64 + 64, __ATOMIC_RELAXED);
}

void *malloc(size_t size)
{
    return carve(size);
}

void free(void *block)
{
    (void)block;
}

void *TCMallocInternalMalloc(size_t size) __attribute__((alias("malloc"), copy(malloc)));
void TCMallocInternalFree(void *block) __attribute__((alias("free"), copy(free)));

struct sized __size_returning_new(size_t size)
{
    return (struct sized){carve(size), (size + 63) / 64 * 64};
}

void *_Znwm12__hot_cold_t(size_t size)
{
    return carve(size);
}

void *__alloc_token_1__Znwm(size_t size)
{
    return carve(size);
}

void *__alloc_token_malloc(size_t size)
{
    return carve(size);
}

void *__alloc_token_0_calloc(size_t count, size_t size)
{
    return carve(count * size);
}
