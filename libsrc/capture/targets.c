/* The half of capture.h that chooses targets and lets them go. */
#include <signal.h>

#include "allocators/library_name.h"
#include "base/thread.h"
#include "capture/capture_state.h"
#include "ebpf/ebpf.h"
#include "process/child.h"
#include "source/diagnosis.h"

/* Called without the lock. */
static int make_room_for_target(struct capture *capture, bool launching, struct error *err)
{
    struct capture_state state = capture_state(capture);

    if (state.window != WINDOW_NONE && state.window != WINDOW_CLOSED)
        return fail(err, "a window is open; stop it before choosing a target");
    if (state.target == TARGET_NONE || state.target == TARGET_EXITED)
        capture_detach(capture, false);
    else if (launching || state.launched)
        return fail(err, "there is a target already; detach from it first");

    LOCKED(&capture->lock);
    const struct capture_options *options = &capture->options;

    raise_descriptor_limit();
    if (follower_start(capture, err))
        return -1;
    capture->tracker.follow_children = options->children == CHILDREN_ALL;
    return 0;
}

static struct process *add_root(struct capture *capture, pid_t pid, bool launched,
                                struct error *err)
{
    struct tracker *tracker = &capture->tracker;
    struct process *process =
        tracker_find(tracker, pid) ?: tracker_add(tracker, pid, !launched, err);

    if (!process)
        return NULL;
    if (diagnose_program(process->image, err)) {
        tracker_remove(tracker, pid);
        return NULL;
    }
    process->is_root = true;

    capture->state.pid = capture->state.pid ?: pid;
    capture->state.target = launched ? TARGET_HELD : TARGET_RUNNING;
    return process;
}

int capture_attach(struct capture *capture, pid_t pid, struct error *err)
{
    if (make_room_for_target(capture, false, err))
        return -1;

    LOCKED(&capture->lock);
    if (!add_root(capture, pid, false, err))
        return -1;
    if (!capture->oom.pid)
        oom_watch_set(&capture->oom, pid);
    capture->command = capture->command ?: proc_text(proc_live_thread(pid), "cmdline");
    tracker_add_descendants(&capture->tracker);
    return 0;
}

static char *join_words(char *const words[])
{
    char *line = NULL;

    for (; *words; words++) {
        AUTO_FREE char *before = line;
        const char *quote = **words && !strpbrk(*words, " \t\n;&|<>()$*\"'") ? ""
                            : strchr(*words, '\'')                           ? "\""
                                                                             : "'";

        line = xasprintf("%s%s%s%s%s", before ?: "", before ? " " : "", quote, *words, quote);
    }
    return line;
}

static int launch_for_bpf(struct capture *capture, struct launch launch, struct error *err)
{
    AUTO_FREE char *library = NULL;

    /* It records nothing then, and only changes Python's allocator. */
    if (launch.python_objects) {
        if (!(library = library_for_launch(&launch, err))) {
            error_prefix(
                err,
                "--python-objects needs memscope's library; set PYTHONMALLOC=malloc in its place");
            return -1;
        }
        launch.preload = library;
        launch.invitation = SESSION_OFF;
    }
    if (make_room_for_target(capture, true, err))
        return -1;
    pthread_mutex_lock(&capture->lock);
    capture->tracker.follow_children |=
        wants_children(&capture->options, true) && ebpf_source_ops.can_follow();
    pthread_mutex_unlock(&capture->lock);
    return launcher_init(&capture->launcher, &launch, err);
}

int capture_launch(struct capture *capture, char *const argv[], bool own_session, struct error *err)
{
    const struct capture_options *options = &capture->options;
    struct launch launch = {
        .argv = argv,
        .user = options->user,
        .own_session = own_session,
        .no_hold = options->no_hold,
        .python_objects = options->python_objects,
        .follow_children = options->children == CHILDREN_ALL ||
                           (options->scan && options->children != CHILDREN_NONE),
        .loaded = follower_loaded,
        .exited = follower_exited,
        .exiting = options->scan ? scans_catch_exit : NULL,
        .context = capture,
    };
    int status =
        make_room_for_target(capture, true, err) ?: launch_with_library(capture, &launch, err);

    if (status < 0 || (status == UNFIT && launch_for_bpf(capture, launch, err)))
        return -1;
    pthread_mutex_lock(&capture->lock);
    capture->state.launched = true;
    capture->command = join_words(argv);
    oom_watch_set(&capture->oom, capture->launcher.pid);

    struct process *process = add_root(capture, capture->launcher.pid, true, err);

    if (process && capture->launcher.before_exec) {
        process->is_stub = true;
        if (!options->no_hold)
            notices_say(&capture->notices, "warning: ptrace is not allowed here, so the command is "
                                           "not held once it is loaded, as with --no-hold");
    }
    capture->state.target = TARGET_HELD;
    pthread_mutex_unlock(&capture->lock);
    if (!process)
        capture_detach(capture, true);
    return process ? 0 : -1;
}

int capture_run(struct capture *capture, struct error *err)
{
    {
        LOCKED(&capture->lock);
        if (capture->state.target != TARGET_HELD)
            return fail(err, "no command is being held; launch one first");
        /* So that a later window has the children that it forks meanwhile. */
        if (capture->tracker.follow_children)
            follower_start_source(capture, &(struct error){""});
        if (capture->source && capture->source->ops->release)
            capture->source->ops->release(capture->source);
        capture->state.target = TARGET_RUNNING;
    }
    return launcher_release(&capture->launcher, err);
}

int capture_command_fd(const struct capture *capture)
{
    return capture->launcher.pidfd;
}

void capture_terminate(struct capture *capture)
{
    launcher_end(&capture->launcher, SIGTERM);
}

/* Descendants that outlive the command run on, unless --follow-children made them targets. */
static void end_launched(struct capture *capture)
{
    launcher_end(&capture->launcher, SIGKILL);

    LOCKED(&capture->lock);
    if (capture->options.children == CHILDREN_ALL)
        tracker_signal(&capture->tracker, SIGTERM);
}

void capture_detach(struct capture *capture, bool end)
{
    struct capture_state state = capture_state(capture);

    scans_stop(capture);
    capture_discard(capture);
    if (state.launched) {
        pthread_mutex_lock(&capture->lock);
        /* This exit is no news. */
        vec_each (process, &capture->tracker.processes)
            process->is_root = false;
        pthread_mutex_unlock(&capture->lock);
        if (state.target == TARGET_HELD || (end && state.target != TARGET_EXITED))
            end_launched(capture);
        launcher_deinit(&capture->launcher);
    }
    follower_stop(capture);
    oom_watch_deinit(&capture->oom);

    free(TAKE(capture->command));
    capture->state = (struct capture_state){0};
}
