/* What the library keeps for each thread. A signal handler may enter a hook at any point. */
#pragma once

#include "preload/library/system.h"

#pragma GCC visibility push(hidden)

enum frees_seen {
    FREES_NONE,
    FREES_MARKED, /* those of sampled blocks */
    FREES_ALL,
};

/* The part of the thread's own stack that is known to be readable. */
struct stack_bounds {
    uint64_t low, top;
    bool has_floor; /* the page below `low` is not readable */
};

struct thread {
    /* What every hook looks at. They hold for as long as the watched word equals `seen`. */
    uint64_t seen;
    uint64_t left; /* a block of fewer bytes is not recorded, and is taken off this */
    uint8_t wanted, frees;

    /* The outermost allocator call that is under way. */
    const struct frame_record *call_frame;
    uint64_t call_returns_to;
    uintptr_t resizing; /* the recorded block that it resizes, or 0 */

    /* The latest recorded block, inverted so that no leak checker takes it for a pointer. */
    uintptr_t latest;
    uint64_t left_after_latest;
    uint64_t random;

    struct session *session;
    uint32_t session_number;
    struct writer *writer; /* its own, if it has one */
    uint32_t borrowings;
    bool is_writing, has_ended, is_first;
    int32_t tid;
    uint64_t name[2];
    struct stack_bounds stack;
    uint64_t counted_stack, counted_stack_size; /* as pthread_create was recorded */
};

extern __thread struct thread thread;

/* Has note_thread_end() called when this thread ends. */
void watch_thread_end(void);
void thread_ends_init(void);

#pragma GCC visibility pop
