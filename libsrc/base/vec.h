/* A growable array. All zeros is an empty one. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Adds `more` zeroed items, and gives the first. Pointers to earlier items become stale. */
#define vec_grow(vec, more)                                                                        \
    ((__typeof__((vec)->items))vec_grow_(&(vec)->items, &(vec)->count, &(vec)->capacity,           \
                                         sizeof(*(vec)->items), more))

/* Makes room for that many more items. */
#define vec_reserve(vec, more)                                                                     \
    vec_reserve_(&(vec)->items, (vec)->count, &(vec)->capacity, sizeof(*(vec)->items), more)

#define vec_push(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        *vec_grow(vec, 1) = pushed_;                                                               \
    } while (0)

#define vec_append(vec, source, more)                                                              \
    do {                                                                                           \
        size_t more_ = (more);                                                                     \
        if (more_)                                                                                 \
            memcpy(vec_grow(vec, more_), source, more_ * sizeof(*(vec)->items));                   \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define vec_each(item, vec)                                                                        \
    for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_deinit(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

/* A scope guard for any VEC. */
#define AUTO_VEC CLEANUP(free_pointer)

void *vec_reserve_(void *items, size_t count, size_t *capacity, size_t size, size_t more);
void *vec_grow_(void *items, size_t *count, size_t *capacity, size_t size, size_t more)
    __attribute__((returns_nonnull));
