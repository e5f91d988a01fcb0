/* Every way to lose data, in words. BPF programs include this too. */
#pragma once

#include <stdbool.h>

enum loss {
    LOSS_BLOCKS,
    LOSS_INSERTS,
    LOSS_STACKS,
    LOSS_STACK_RING,
    LOSS_EVENT_RING,
    LOSS_THREADS,
    LOSS_PROCESSES,
    LOSS_POINTERS,
    LOSS_MISSED_FREES,
    LOSS_UNREADABLE,
    LOSS_BULK_PAGES,
    LOSS_BULK_SLAB,
    LOSS_SPLIT_PAGES,
    LOSS_INTERRUPTS,
    LOSS_TOO_DEEP,
    LOSS_STUCK,
    LOSS_RETIRED,
    LOSS_LATE,
    LOSS_UNPROBED,
    LOSS_CHILDREN,
    LOSS_UNSEEN,
    LOSS_GIVEN_UP,
    LOSS_SIDEBAND,
    LOSS_SKIPPED,
    LOSS_UNSCANNED,
    LOSS_PYTHON,
    LOSS_COUNT
};

struct loss_text {
    const char *key, *what, *remedy; /* as in struct profile_loss */
    bool urgent;                     /* worth saying when it first happens */
};

extern const struct loss_text loss_texts[LOSS_COUNT];
