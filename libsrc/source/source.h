/*
 * A source of allocation events. It keeps the tracker up to date with forks, execs and mapped code,
 * and feeds one window's account at a time. The capture calls it with its lock held.
 */
#pragma once

#include "account/tally.h"
#include "source/notices.h"
#include "source/relayed.h"

enum source_role {
    ROLE_WHOLE,
    /* These two help the preload source. */
    ROLE_TRIGGERS, /* it only watches for the functions of --at */
    ROLE_RELAY,    /* it traces what the library does not see, and lists the calls */
};

/* All of this outlives the source. */
struct source_context {
    const struct capture_options *options;
    struct tracker *tracker; /* it has no processes if the whole kernel is the target */
    struct notices *notices;
    int wake_fd; /* wake_up() this, from any thread, to be drained soon */

    /* For a source that is told of an exit in time. If this is true, it holds the process. */
    bool (*exiting)(pid_t pid, void *capture);
    void (*started)(pid_t pid, void *capture); /* a new program, which has yet to run */
    void *capture;

    const struct source_ops *helper; /* the source that may be asked for help, or NULL */
    enum source_role role;
    relayed_list *relayed; /* for ROLE_RELAY */
};

/* The first member of each source's own struct. */
struct source {
    const struct source_ops *ops;
};

struct source_ops {
    const char *name; /* as --source has it */

    /* Once for the capture's targets. From now on it follows them, even with no window open. */
    struct source *(*create)(const struct source_context *context, struct error *err);
    void (*destroy)(struct source *source);

    /* Lets a launched command run, if it is the source that holds it. May be NULL. */
    void (*release)(struct source *source);

    /* Makes ready to record, in PHASE_ARMED. close() is due even if this fails. */
    int (*open)(struct source *source, struct account *account, struct error *err);
    /*
     * Enters a later phase: now, or if `function` is not NULL, when the target enters that. Either
     * way it tells the account. Once in PHASE_CLOSED, it leaves nothing in the target.
     */
    int (*enter)(struct source *source, enum phase phase, const char *function, struct error *err);
    /* Takes in all that has happened. Gives the most milliseconds to the next call, or -1. */
    int (*drain)(struct source *source);
    /* Adds what it has counted outside the account. May be NULL. */
    int (*read)(struct source *source, struct tally *tally, struct error *err);
    /*
     * Takes part in a sweep (account/sweep.h), just after a drain. It forgets the binaries that
     * have been evicted, and the indexes of stacks, but for those in the store's `by_id`. If it is
     * NULL, there are no sweeps.
     */
    void (*sweep)(struct source *source);
    /* Forgets the account. */
    void (*close)(struct source *source);

    /* Lets a process go on that it has held for the context's exiting(). NULL if it holds none. */
    void (*let_exit)(struct source *source, pid_t pid);

    /* These three are needed only of a helper. */
    bool (*is_allowed)(void);
    bool (*can_follow)(void); /* children */
    /* Probes the file's allocator in a process that has yet to map it, and in its later children.
     */
    void (*expect)(struct source *source, pid_t pid, struct binary *binary);

    /* Its part of the `status` command. May be NULL. */
    void (*print_status)(struct source *source, FILE *out);
};
