/* What to capture, as the command line chose it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/units.h"
#include "base/vec.h"

#define DEFAULT_MAX_PAUSE_NS (10 * NS_PER_SECOND)

enum {
    DEFAULT_MAX_ALLOCATIONS = 1 << 22,
    DEFAULT_MAX_STACKS = 500000,
    DEFAULT_MAX_DEPTH = 512,
    DEFAULT_RING_SIZE = 8 << 20,
    LIMIT_MAX_ALLOCATIONS = 1 << 27,
    LIMIT_MAX_STACKS = 1 << 25,
    LIMIT_MAX_DEPTH = 4096,
    LIMIT_MAX_THREADS = 1 << 22,
    LIMIT_RING_SIZE = 1 << 30,
};

/* Strings are borrowed, and must outlive the capture. */
struct capture_options {
    uint32_t kernel_kinds; /* the kernel's allocators to trace, a bit for each kind; else 0 */
    uint64_t min_size, max_size;
    uint64_t sample_every, sample_bytes;
    uint32_t max_allocations, max_stacks, max_depth, ring_size;
    uint32_t max_threads; /* 0 for the default, which depends on the kernel */
    const char *object, *symbols_prefix;
    const char *user; /* to run a launched command as, or NULL */
    VEC(const char *) allocators;
    enum {
        CHILDREN_OF_COMMAND, /* a launched command's, until the command itself exits */
        CHILDREN_ALL,        /* --follow-children: until the last of them exits */
        CHILDREN_NONE,       /* --no-follow-children */
    } children;
    bool as_memleak; /* memleak's mode, which leaves children out unless it is told otherwise */
    enum {
        SOURCE_AUTO,
        SOURCE_BPF,
        SOURCE_PRELOAD,
    } source;
    const struct source_ops *source_ops; /* a test's own, or NULL */
    bool lasts;   /* the window may stay open for weeks, so it lets go of what has ended early */
    bool no_hold; /* never use ptrace on a launched target */
    bool trace_calls;    /* -t */
    bool python_objects; /* a launched Python takes each object from malloc */
    bool verbose;
    bool scan; /* at the end of each window, and at the exit of each launched process */
    uint64_t max_pause_ns;
};

#define CAPTURE_OPTIONS_DEFAULT                                                                    \
    {                                                                                              \
        .max_size = UINT64_MAX, .sample_every = 1, .max_allocations = DEFAULT_MAX_ALLOCATIONS,     \
        .max_stacks = DEFAULT_MAX_STACKS, .max_depth = DEFAULT_MAX_DEPTH,                          \
        .ring_size = DEFAULT_RING_SIZE, .max_pause_ns = DEFAULT_MAX_PAUSE_NS,                      \
    }
