/* A wrapper for each row of the table. While nobody listens, it is one test and a jump. */
#include "allocators/in_place.h"
#include "sampler/next.h"
#include "sampler/sampling.h"

#define INLINE static inline __attribute__((always_inline))

/* Constants, so that each wrapper is compiled for its own row. */
struct shape {
    enum entry entry;
    enum family family;
    enum site_role role;
    uint8_t size, count, pointer;
    bool throws;
};

INLINE uintptr_t argument(uint8_t position, PARAMETERS)
{
    return (const uintptr_t[]){1, ARGUMENTS}[position];
}

INLINE uint64_t size_of(struct shape shape, PARAMETERS)
{
    uint64_t size;

    return __builtin_mul_overflow(argument(shape.size, ARGUMENTS), argument(shape.count, ARGUMENTS),
                                  &size)
               ? UINT64_MAX
               : size;
}

INLINE uintptr_t allocate(struct shape shape, PARAMETERS)
{
    uint64_t blocks = thread.blocks, size = size_of(shape, ARGUMENTS);
    uintptr_t result = next_function(shape.entry)(ARGUMENTS);

    if (shape.role == SITE_ALLOC)
        return count_block(result, size, blocks);
    if ((int)result == 0)
        count_block(*(uintptr_t *)argument(shape.pointer, ARGUMENTS), size, blocks);
    return result;
}

INLINE uintptr_t resize(struct shape shape, PARAMETERS)
{
    uintptr_t old = argument(shape.pointer, ARGUMENTS);
    uint64_t blocks = thread.blocks, size = size_of(shape, ARGUMENTS);

    /* Nothing of ours runs after a throw, so such a call's block is given up at once. */
    if (switches.frees && old && is_marked(old)) {
        if (shape.throws)
            free_marked(old);
        else
            begin_resize(old);
    }
    uintptr_t result = next_function(shape.entry)(ARGUMENTS);
    uintptr_t block = result;

    if (shape.role == SITE_RESIZE_IN_PLACE) {
        uint64_t resized = size_after_xallocx(result, size, c);

        block = resized ? old : 0;
        size = resized ?: size;
    }
    if (old && old == thread.resizing)
        end_resize(block || !size || shape.role == SITE_RESIZE_OR_FREE);
    if (switches.allocs)
        count_block(block, size, blocks);
    return result;
}

INLINE uintptr_t watch(struct shape shape, PARAMETERS)
{
    if (shape.role == SITE_ALLOC || shape.role == SITE_ALLOC_INDIRECT)
        return allocate(shape, ARGUMENTS);
    if (shape.role != SITE_FREE)
        return resize(shape, ARGUMENTS);
    if (a)
        free_marked(a);
    return next_function(shape.entry)(ARGUMENTS);
}

INLINE bool needs_watching(struct shape shape, uintptr_t first)
{
    bool is_listening = shape.role == SITE_FREE             ? switches.frees
                        : shape.role == SITE_ALLOC          ? switches.allocs
                        : shape.role == SITE_ALLOC_INDIRECT ? switches.allocs
                                                            : switches.allocs | switches.frees;

    return is_listening && !(shape.family == FAMILY_CXX && next_forwards[shape.entry]) &&
           (shape.role != SITE_FREE || is_marked(first));
}

/* Two functions, so that the first needs no frame. */
#define ROW(name, family, role, ...)                                                               \
    static const struct shape shape_##name = {ENTRY_##name, FAMILY_##family, SITE_##role,          \
                                              __VA_ARGS__};                                        \
                                                                                                   \
    __attribute__((noinline)) static uintptr_t watch_##name(PARAMETERS)                            \
    {                                                                                              \
        return watch(shape_##name, ARGUMENTS);                                                     \
    }                                                                                              \
                                                                                                   \
    __attribute__((visibility("default"))) uintptr_t wrap_##name(PARAMETERS) __asm__(#name);       \
    uintptr_t wrap_##name(PARAMETERS)                                                              \
    {                                                                                              \
        if (needs_watching(shape_##name, a))                                                       \
            return watch_##name(ARGUMENTS);                                                        \
        return next_function(ENTRY_##name)(ARGUMENTS);                                             \
    }
HEAP_ENTRY_POINTS(ROW)
