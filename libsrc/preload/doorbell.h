/* Asks the library in a running process to join a session. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "preload/protocol.h"

struct doorbell_caller {
    struct doorbell *doorbell;
    pid_t pid, inner_pid;
    struct doorbell_slot *slot; /* NULL until it is rung */
};

/* Fails if the process has no library of this version, is recorded already, or is out of reach. */
int doorbell_find(struct doorbell_caller *caller, pid_t pid, struct error *err);
void doorbell_leave(struct doorbell_caller *caller);

/* The process answers at its next call of a wrapped function, and before it makes that call. */
int doorbell_ring(struct doorbell_caller *caller, const struct invitation *invitation,
                  struct error *err);

enum doorbell_answer doorbell_answer(const struct doorbell_caller *caller);
