/* What to trace, as the user named it. */
#pragma once

#include "capture/capture.h"
#include "cli/option.h"

struct target {
    VEC(pid_t) pids;
    char *const *argv; /* a command to launch, or NULL */
};

static inline bool target_is_named(const struct target *target)
{
    return target->pids.count || target->argv;
}

/* Its field is a struct target. A pid of -1, where `min` allows it, is memleak's word for none. */
option_setter add_pid;

/* Attaches to the processes, or launches the command and holds it. */
int target_acquire(struct capture *capture, const struct target *target, bool own_session,
                   struct error *err);

void print_notices(struct capture *capture, FILE *out);

enum awaited {
    AWAIT_TIME,
    AWAIT_WINDOW,  /* its closing, or the target's exit */
    AWAIT_COMMAND, /* the exit of a launched command, which descendants may outlive */
    AWAIT_EXIT,
};

/* Passes on the news while it waits. False if an interrupt or the deadline came first. */
bool target_await(struct capture *capture, enum awaited awaited, uint64_t deadline_ns,
                  FILE *messages);

/*
 * Passes on the last news, ends a launched target, and destroys the capture. The target gets
 * SIGTERM and time to shut down; it is killed after 90 s, or at a second interrupt.
 */
void target_release(struct capture *capture, FILE *messages);

/* As capture_stop(), but it is no error if the window has closed by itself, however lately. */
int window_close(struct capture *capture, const char *at, struct error *err);
