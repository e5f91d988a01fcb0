/* Which source serves a target, and launching a command for it. */
#include <poll.h>
#include <unistd.h>

#include "capture/capture_state.h"
#include "ebpf/ebpf.h"
#include "preload/preload.h"
#include "process/child.h"

enum {
    LOADING_PAUSE_NS = 250000,
};

/* A loader may be slow, on a network's disk. But a program that runs unheld must not go unnoticed.
 */
#define LOADING_PATIENCE_NS (60 * NS_PER_SECOND)

static bool tries_library(const struct capture *capture)
{
    const struct capture_options *options = &capture->options;

    if (options->source_ops || options->source != SOURCE_AUTO)
        return !options->source_ops && options->source == SOURCE_PRELOAD;
    return !options->as_memleak || options->sample_bytes;
}

/* The message says why the library will not do. */
static int fall_back(struct capture *capture, struct error *err)
{
    AUTO_FREE char *reason = xstrdup(err->message);

    if (capture->options.source == SOURCE_PRELOAD)
        return fail(err, "--source preload will not do: %s; leave it out, or use --source bpf",
                    reason);
    free(capture->why_bpf);
    capture->why_bpf = TAKE(reason);
    capture->source_ops = &ebpf_source_ops;
    return 0;
}

void choice_explain(const struct capture *capture, struct error *err)
{
    if (capture->why_bpf && !capture->options.kernel_kinds && !ebpf_source_ops.is_allowed())
        error_prefix(err, "%s, so BPF is needed", capture->why_bpf);
}

static int check_running(struct capture *capture, struct error *err)
{
    if (preload_check_options(&capture->options, err))
        return -1;
    vec_each (process, &capture->tracker.processes)
        if (preload_check_process(&capture->tracker, process, false, err) &&
            proc_live_thread(process->pid))
            return -1;
    return 0;
}

int choose_for_window(struct capture *capture, struct error *err)
{
    if (capture->state.launched || !tries_library(capture))
        return 0;
    capture->source_ops = &preload_source_ops;
    free(TAKE(capture->why_bpf));
    follower_catch_up(capture);
    if (check_running(capture, err) && fall_back(capture, err))
        return -1;
    if (capture->source && capture->source->ops != capture->source_ops) {
        capture->source->ops->destroy(capture->source);
        capture->source = NULL;
    }
    return 0;
}

/* Called without the lock, which the launcher's thread needs. */
static int await_hold(struct capture *capture, struct error *err)
{
    struct pollfd exit = {.fd = capture->launcher.pidfd, .events = POLLIN};

    for (uint64_t start = kernel_now(); kernel_now() - start < LOADING_PATIENCE_NS;) {
        if (ppoll(&exit, 1, &(struct timespec){.tv_nsec = LOADING_PAUSE_NS}, NULL) > 0)
            return fail(err, "'%s' ended while it was being loaded; run it alone to see why",
                        capture->launcher.command);

        LOCKED(&capture->lock);
        follower_catch_up(capture);

        enum hold hold = preload_hold(capture->source, err);

        if (hold != HOLD_AWAITED)
            return hold == HOLD_READY ? HELD : hold == HOLD_UNFIT ? UNFIT : -1;
    }
    return fail(err, "'%s' has not loaded the library; use --source bpf",
                capture->launcher.command);
}

static int start_source(struct capture *capture, char **invitation, struct error *err)
{
    LOCKED(&capture->lock);

    capture->source_ops = &preload_source_ops;
    free(TAKE(capture->why_bpf));
    capture->tracker.follow_children = wants_children(&capture->options, true);
    if (follower_start_source(capture, err))
        return -1;
    *invitation = preload_invitation(capture->source, err);
    return *invitation ? 0 : -1;
}

static int expect(struct capture *capture, struct error *err)
{
    LOCKED(&capture->lock);
    struct process *process = tracker_add(&capture->tracker, capture->launcher.pid, false, err);

    capture->state.launched = true;
    capture->state.target = TARGET_HELD;
    capture->state.pid = capture->launcher.pid;
    if (!process)
        return -1;
    process->is_stub = true;
    preload_expect(capture->source, process->pid);
    return 0;
}

char *library_for_launch(const struct launch *launch, struct error *err)
{
    uid_t uid = getuid();
    gid_t gid = getgid();

    if (launch->user && find_user(launch->user, &uid, &gid, err))
        return NULL;
    return preload_check_command(launch->argv[0], uid, gid, err);
}

static int launch_held(struct capture *capture, struct launch launch, struct error *err)
{
    if (launch.user && find_user(launch.user, &(uid_t){0}, &(gid_t){0}, err))
        return -1;
    if (preload_check_options(&capture->options, err) || preload_check_seccomp(err))
        return UNFIT;

    AUTO_FREE char *library = library_for_launch(&launch, err);
    AUTO_FREE char *invitation = NULL;

    if (!library)
        return UNFIT;
    if (start_source(capture, &invitation, err))
        return -1;
    launch.preload = library;
    launch.invitation = invitation;
    launch.no_hold = true;
    launch.follow_children = false;
    launch.exiting = NULL; /* the library tells of exits */
    if (launcher_init(&capture->launcher, &launch, err) || expect(capture, err) ||
        launcher_exec(&capture->launcher, err))
        return -1;
    return await_hold(capture, err);
}

int launch_with_library(struct capture *capture, const struct launch *launch, struct error *err)
{
    int status = tries_library(capture) ? launch_held(capture, *launch, err) : UNFIT;

    if (status == HELD || !tries_library(capture))
        return status;
    /* None of the command's own code has run, so it can be started again. */
    capture_detach(capture, true);
    return status < 0 || fall_back(capture, err) ? -1 : UNFIT;
}
