/* The inside of a capture. Only the files of this folder see it. */
#pragma once

#include "base/thread.h"
#include "capture/capture.h"
#include "capture/scans.h"
#include "process/launcher.h"
#include "process/oom_watch.h"
#include "source/source.h"

struct window {
    struct account *account;    /* NULL if there is no window */
    char *awaited[PHASE_COUNT]; /* the functions of --at that are still to come */
    char *left_running;         /* the descendants that outlived a launched command, in words */
    uint64_t measured;          /* when resident memory was last read */
    uint32_t losses_announced;  /* a bit for each */
    scan_list scans;            /* under --scan: those at exits, and at the window's end */
    bool precedes_target;       /* it was recording while the command was still held */
    bool ends_when_settled;     /* `stop --at` under --scan, which must see frees until the scan */
};

struct capture {
    struct capture_options options;
    const struct source_ops *source_ops;
    struct typer *typer; /* for naming, as is binaries.namer */
    struct scans scans;
    pthread_mutex_t lock; /* over all that follows */
    struct binary_cache binaries;
    struct notices notices;

    /* These last from the choice of a target until capture_detach(). */
    struct capture_state state; /* but for the window's part */
    char *command;
    char *why_bpf; /* why the library would not do, where it was tried */
    struct tracker tracker;
    struct launcher launcher;
    struct oom_watch oom; /* on the launched command */
    bool following;
    pthread_t follower;
    int wake_fd;           /* the follower's */
    struct source *source; /* NULL until it is needed */

    uint64_t naming_since; /* 0 unless a snapshot is using the binaries, without the lock */
    struct window window;
    uint64_t windows_opened;
};

/* follower.c: the thread that keeps a capture up to date. All but the first two need the lock. */

void follower_stop(struct capture *capture);
/* A launch's callbacks. */
bool follower_loaded(pid_t pid, void *capture);
void follower_exited(int wait_status, void *capture);

/* Both do nothing if they have been done. */
int follower_start(struct capture *capture, struct error *err);
int follower_start_source(struct capture *capture, struct error *err);

/* Takes in all that has happened. Gives the most milliseconds to the next call, or -1. */
int follower_catch_up(struct capture *capture);

/* choice.c */

enum {
    HELD,
    UNFIT,
};

/* Gives HELD; or UNFIT, with nothing launched, if BPF is to serve; or -1. Takes the lock. */
int launch_with_library(struct capture *capture, const struct launch *launch, struct error *err);

/* The path of the library, if the command can load it. The caller frees it. */
char *library_for_launch(const struct launch *launch, struct error *err);

/* For attached processes, which may have changed since the last window. */
int choose_for_window(struct capture *capture, struct error *err);

/* Adds to BPF's refusal why it was asked. */
void choice_explain(const struct capture *capture, struct error *err);

static inline bool wants_children(const struct capture_options *options, bool launching)
{
    return options->children == CHILDREN_ALL ||
           (options->children == CHILDREN_OF_COMMAND && launching && !options->as_memleak);
}

/* window.c */

static inline bool window_is_recording(const struct window *window)
{
    return window->account && window->account->phase != PHASE_CLOSED;
}

/* Now, or when the target enters `at`. */
int window_enter(struct capture *capture, enum phase phase, const char *at, struct error *err);

int take_tally(struct capture *capture, struct tally_request request, struct tally *tally,
               struct error *err);

/* Samples the timeline, and announces what is new. Gives milliseconds, as above. */
int window_tick(struct capture *capture);

/* As capture_snapshot(), with scans that have just been taken. It takes the lock. */
struct profile *window_profile(struct capture *capture, const struct snapshot_request *request,
                               const scan_list *fresh, struct error *err);
