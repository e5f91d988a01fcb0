#include "sampler/stand_ins.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* The flags of jemalloc's mallocx. */
enum {
    ALIGNMENT_LOG = 0x3f,
    ZEROED = 0x40
};

static uintptr_t refuse(PARAMETERS)
{
    errno = ENOMEM;
    return 0;
}

static uintptr_t ignore(PARAMETERS)
{
    return 0;
}

static uintptr_t plain_mallocx(PARAMETERS)
{
    size_t alignment = 1UL << (b & ALIGNMENT_LOG);
    void *block = alignment > _Alignof(max_align_t) ? memalign(alignment, a) : malloc(a);

    if (block && b & ZEROED)
        memset(block, 0, malloc_usable_size(block));
    return (uintptr_t)block;
}

static uintptr_t plain_rallocx(PARAMETERS)
{
    size_t old = malloc_usable_size((void *)a);
    void *block = (void *)plain_mallocx(b, c, 0, 0, 0, 0);

    if (block) {
        memcpy(block, (void *)a, old < b ? old : b);
        free((void *)a);
    }
    return (uintptr_t)block;
}

static uintptr_t plain_xallocx(PARAMETERS)
{
    return malloc_usable_size((void *)a);
}

static uintptr_t plain_reallocarray(PARAMETERS)
{
    size_t size;

    return __builtin_mul_overflow(b, c, &size) ? refuse(ARGUMENTS)
                                               : (uintptr_t)realloc((void *)a, size);
}

#define ROW(name, family, role, ...) SITE_##role == SITE_FREE,
static const bool is_free[] = {HEAP_ENTRY_POINTS(ROW)};
#undef ROW

entry_function *stand_in(enum entry entry)
{
    switch (entry) {
    case ENTRY_mallocx:
        return plain_mallocx;
    case ENTRY_rallocx:
        return plain_rallocx;
    case ENTRY_xallocx:
        return plain_xallocx;
    case ENTRY_reallocarray:
        return plain_reallocarray;
    case ENTRY_tc_malloc:
    case ENTRY_mi_malloc:
        return next_function(ENTRY_malloc);
    case ENTRY_tc_calloc:
    case ENTRY_mi_calloc:
        return next_function(ENTRY_calloc);
    case ENTRY_tc_realloc:
    case ENTRY_mi_realloc:
        return next_function(ENTRY_realloc);
    default:
        return is_free[entry] ? next_function(ENTRY_free) : refuse;
    }
}

entry_function *stand_in_while_finding(enum entry entry)
{
    return is_free[entry] ? ignore : refuse;
}
