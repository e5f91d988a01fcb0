/* The functions that the program would have called without this library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "allocators/entry_points.h"

#pragma GCC visibility push(hidden)

/* Every entry point takes at most six words in registers, so one type can pass them all on. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef uintptr_t entry_function(PARAMETERS);

#define ROW(name, ...) ENTRY_##name,
enum entry {
    HEAP_ENTRY_POINTS(ROW) ENTRY_COUNT
};
#undef ROW

/* Each starts as a function that looks the real one up. */
extern entry_function *next_functions[ENTRY_COUNT];

/* Whether the real function only calls other entry points, as the C++ runtime's operators do. */
extern bool next_forwards[ENTRY_COUNT];

#pragma GCC visibility pop

static inline entry_function *next_function(enum entry entry)
{
    return __atomic_load_n(&next_functions[entry], __ATOMIC_RELAXED);
}
