/*
 * Capture, as the rest of the program sees it: choose a target, open a window, take profiles.
 *
 * Call it from one thread. It follows the target on threads of its own, which block all signals,
 * so nothing is lost while the caller is busy. It waits for its own children only; the caller must
 * likewise never use wait(-1).
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/progress.h"
#include "process/capture_options.h"
#include "profile/profile.h"
#include "source/traced_call.h"

struct capture;

/* Needs no privileges, and does nothing slow: nor does choosing a target. */
struct capture *capture_create(const struct capture_options *options);

/* Closes the window. A launched target that was released runs on; a held one is ended. */
void capture_destroy(struct capture *capture);

/* Targets. With options->kernel_kinds, none is needed. */

/* May repeat, while no window is open, to trace several processes. */
int capture_attach(struct capture *capture, pid_t pid, struct error *err);

/*
 * Starts a command, and holds it before any of its own code has run. With `own_session` it gets a
 * session of its own and /dev/null as input, so that the terminal's keys stay with the prompt.
 */
int capture_launch(struct capture *capture, char *const argv[], bool own_session,
                   struct error *err);

/* Releases a held target. */
int capture_run(struct capture *capture, struct error *err);

/* A pidfd of the launched command, which is good until capture_detach(). */
int capture_command_fd(const struct capture *capture);

/* Asks a launched command to end, by SIGTERM, and does not wait for it. */
void capture_terminate(struct capture *capture);

/* Forgets the targets. If `end`, a launched one that still runs is killed. */
void capture_detach(struct capture *capture, bool end);

/* Windows. `at` is a function of the target's, on whose entry to act, or NULL for now. */

int capture_start(struct capture *capture, const char *at, bool pointers, struct error *err);
int capture_settle(struct capture *capture, const char *at, struct error *err);
int capture_stop(struct capture *capture, const char *at, struct error *err);

struct snapshot_request {
    bool source; /* inlined frames, lines and types, beside the symbols */
    bool blocks; /* the list of live blocks; its cost follows their number */
    /*
     * Ends a period, and begins the next with no gap. The profile's times, history, peak and
     * allocations are those of the period. Other snapshots still have all allocations since the
     * start, and the peak of the period that is under way.
     */
    bool ends_period;
    bool held;           /* `live` is what was held at the end, even once the target has exited */
    uint64_t min_age_ns; /* if not 0, the live metric and the list leave out younger blocks */
    struct progress *progress; /* giving up costs detail in the names, never the profile */
};

/* The open or closed window as it stands. The caller owns the profile. */
struct profile *capture_snapshot(struct capture *capture, const struct snapshot_request *request,
                                 struct error *err);

/*
 * Stops each of the target's processes for a moment, and reads its heap. If a window is open, the
 * profile is a snapshot of that with the scan in it. The caller owns the profile.
 */
struct profile *capture_scan(struct capture *capture, const struct snapshot_request *request,
                             struct error *err);

/* Frees the window's tables, closing it first if need be. The state is WINDOW_NONE again. */
void capture_discard(struct capture *capture);

/* State and news. */

enum target_state {
    TARGET_NONE,
    TARGET_HELD,
    TARGET_RUNNING,
    TARGET_EXITED, /* all of them, and with --follow-children their descendants */
};

enum window_state {
    WINDOW_NONE,
    WINDOW_ARMED, /* waiting for the function of `start --at` */
    WINDOW_RECORDING,
    WINDOW_SETTLED,
    WINDOW_CLOSED, /* by capture_stop() or the target's exit; readable until capture_discard() */
};

struct capture_state {
    enum target_state target;
    enum window_state window;
    bool opened; /* false for a window that was closed while still armed */
    bool launched;
    pid_t pid;                   /* of the first target */
    struct profile_ending ended; /* of a launched command */
    int64_t resident_bytes;      /* of the targets, at most 0.2 s ago; 0 if unknown */
};

struct capture_state capture_state(struct capture *capture);

/* Readable when the state has changed or a notice waits, until capture_next_notice() gives NULL. */
int capture_news_fd(const struct capture *capture);

/*
 * The next line for standard error, without a newline, or NULL: the target's exit and its status, a
 * table that has filled, a switch made by --at. The caller escapes and frees it.
 */
char *capture_next_notice(struct capture *capture);

/* The targets, their allocators, the probes, how full each table is, and the losses. */
void capture_print_status(struct capture *capture, FILE *out);

/* The target's functions that begin with `prefix`. */
void capture_complete_function(struct capture *capture, const char *prefix,
                               void (*visit)(const char *name, void *context), void *context);

/* False if none is waiting. One that waits makes capture_news_fd() readable too. */
bool capture_next_call(struct capture *capture, struct traced_call *call);
