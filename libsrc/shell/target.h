/* What to trace, as the user named it. */
#pragma once

#include "capture/capture.h"

struct target {
    VEC(pid_t) pids;
    char *const *argv; /* a command to launch, or NULL */
};

static inline bool target_is_named(const struct target *target)
{
    return target->pids.count || target->argv;
}

/* Attaches to every process or to none, or launches the command and holds it. */
int target_acquire(struct capture *capture, const struct target *target, bool own_session,
                   struct error *err);
