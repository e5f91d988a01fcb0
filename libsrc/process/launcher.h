/*
 * Starts a command and holds it, by ptrace, once the loader has mapped its libraries and before any
 * of their code has run. It does the same after each exec, for as long as `loaded` asks it to.
 * Without ptrace, the command waits before its exec instead.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/errand.h"
#include "base/error.h"
#include "base/map.h"
#include "process/exit_trap.h"

struct launch {
    char *const *argv;
    const char *user;                 /* may be NULL */
    const char *preload, *invitation; /* the library's path and its variable's value, or NULL */
    bool own_session, no_hold, follow_children, python_objects;

    /* These are called on the launcher's thread. */
    bool (*loaded)(pid_t pid, void *context); /* also for a new child; true to stay with it */
    void (*exited)(int wait_status, void *context);
    /* May be NULL. Otherwise threads are traced too, and each process is held at its exit. */
    void (*exiting)(pid_t pid, void *context);
    void *context;
};

struct launcher {
    struct launch launch;
    char *command;
    pid_t pid;
    int pidfd;
    bool before_exec; /* it waits as a copy of this program */

    struct child_setup *setup;
    int go_fd, report_fd, start_errno, early_status;
    bool was_held;
    struct map steps; /* by pid, while its loader runs */
    struct exit_trap exits;
    struct errand_box errands;
    pthread_t thread;
    sem_t held, released;
};

/* Returns once the command is held. On failure there is nothing to deinit. */
int launcher_init(struct launcher *launcher, const struct launch *launch, struct error *err);

/* For one that waits before its exec, and that something else is to hold afterwards. */
int launcher_exec(struct launcher *launcher, struct error *err);

int launcher_release(struct launcher *launcher, struct error *err);

/* Sends SIGTERM, and returns at once; or sends SIGKILL, and waits for it to take effect. */
void launcher_end(struct launcher *launcher, int signal);

/* Lets go of it. Must not be called with a lock that the callbacks take. */
void launcher_deinit(struct launcher *launcher);
