/* A hook stands in front of one function of an allocator. */
#pragma once

#include "allocators/entry_points.h"
#include "preload/library/system.h"

#pragma GCC visibility push(hidden)

/* tcmalloc's size-returning operator new gives two words. */
struct result {
    uintptr_t first, second;
};

/* Every entry point takes at most six words in registers, so one type can pass them all on. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS a, b, c, d, e, f
typedef struct result entry_function(PARAMETERS);

#define ROW(name, ...) ENTRY_##name,
enum entry {
    HEAP_ENTRY_POINTS(ROW) ENTRY_COUNT
};
#undef ROW

/* A row of the table of entry points. */
struct shape {
    uint8_t family, role;
    uint8_t size, count, pointer;
    bool throws;
};

#define ROW(name, family, role, ...) {FAMILY_##family, SITE_##role, __VA_ARGS__},
static const struct shape entry_shapes[] = {HEAP_ENTRY_POINTS(ROW)};
#undef ROW

struct hook {
    entry_function *real;
    bool is_leaf; /* it calls no other hook, so a call that is not sampled needs no watching */
    struct shape shape;
};

/*
 * The only names of an allocator's that the library exports. Every libc has them, so no program
 * takes them for a sign of something. All others are reached by redirect.c.
 */
#define EXPORTED_ENTRY_POINTS(ROW)                                                                 \
    ROW(malloc)                                                                                    \
    ROW(calloc)                                                                                    \
    ROW(realloc) ROW(free) ROW(posix_memalign) ROW(aligned_alloc) ROW(memalign) ROW(valloc)

#define ROW(name) EXPORTED_##name,
enum exported_entry {
    EXPORTED_ENTRY_POINTS(ROW) EXPORTED_COUNT
};
#undef ROW

enum {
    SPARE_HOOKS = 256
};

extern struct hook exported_hooks[EXPORTED_COUNT], spare_hooks[SPARE_HOOKS];

/* The function to call in place of the real one of each spare hook. */
entry_function *spare_wrapper(size_t index);

#pragma GCC visibility pop
