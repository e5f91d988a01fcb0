/* Every way to lose data, in words. */
#pragma once

#include <stdbool.h>

#include "bpf/layout.h"

/* These go on from those that BPF counts. */
enum {
    LOSS_TOO_DEEP = LOSS_COUNT,
    LOSS_STUCK,
    LOSS_LATE,
    LOSS_UNPROBED,
    LOSS_CHILDREN,
    LOSS_SIDEBAND,
    LOSS_SKIPPED,
    ALL_LOSSES
};

struct loss_text {
    const char *key, *what, *remedy; /* as in struct profile_loss */
    bool urgent;                     /* worth saying when it first happens */
};

extern const struct loss_text loss_texts[ALL_LOSSES];
