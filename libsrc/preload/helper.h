/*
 * BPF at work beside the library, for one window: to watch for the functions of --at, or to trace
 * what the library cannot see. It has a tracker and an account of its own, which nobody reads.
 */
#pragma once

#include "source/source.h"

struct helper {
    struct capture_options options;
    struct tracker tracker;
    struct source *source;
    struct account *account;
    relayed_list relayed; /* not yet taken */
};

/* It follows those processes, and is armed. */
struct helper *helper_create(const struct source_context *context, enum source_role role,
                             const pid_list *pids, struct error *err);
void helper_destroy(struct helper *helper);

/*
 * Takes in what has happened. `waiting` is a process that is waiting for us and so has missed
 * nothing, or 0. It is followed from here on.
 */
void helper_drain(struct helper *helper, pid_t waiting);

static inline int helper_enter(struct helper *helper, enum phase phase, const char *function,
                               struct error *err)
{
    return helper->source->ops->enter(helper->source, phase, function, err);
}
