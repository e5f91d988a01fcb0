/*
 * Children that are not followed. The user may be looking for their work, so we say that they
 * exist. And a fork copies a multi link's breakpoints, which would slow them down for nothing.
 */
#pragma once

#include <pthread.h>

#include "capture/coverage.h"

struct bystanders {
    uint64_t unasked; /* how many were left out, though the user did not say so */
    pid_list patched; /* born with breakpoints, and with no exec since */
    uint64_t due;
    bool sweeping;
    struct probes sweep;
    pthread_t closer;
};

void bystanders_deinit(struct bystanders *bystanders);

/* Of the children that the targets have already. */
void bystanders_announce(struct bystanders *bystanders, const struct coverage *coverage);

void bystanders_note_change(struct bystanders *bystanders, const struct coverage *coverage,
                            const struct change *change);

/* Removes their breakpoints, if it is time. True if some are still waiting for that. */
bool bystanders_relieve(struct bystanders *bystanders, const struct coverage *coverage);
