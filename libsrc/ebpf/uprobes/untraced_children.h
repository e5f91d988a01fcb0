/*
 * Children that are not followed. The user may be looking for their work, so we say that they
 * exist. And a fork copies a multi link's breakpoints, which would slow them down for nothing.
 */
#pragma once

#include <pthread.h>

#include "ebpf/uprobes/coverage.h"

struct untraced_children {
    pid_list patched; /* born with breakpoints, and with no exec since */
    uint64_t due;
    bool sweeping;
    struct probes sweep;
    pthread_t closer;
};

void untraced_children_deinit(struct untraced_children *untraced);

/* Gives 1 for the fork of a child that is left out unasked. */
size_t untraced_children_note(struct untraced_children *untraced, const struct coverage *coverage,
                              const struct change *change);

/* Removes their breakpoints, if it is time. True if some are still waiting for that. */
bool untraced_children_mend(struct untraced_children *untraced, const struct coverage *coverage);
