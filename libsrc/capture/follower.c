/* The thread that drains the source, and what it does when processes come and go. */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "capture/capture_state.h"
#include "ebpf/ebpf.h"
#include "source/diagnosis.h"

enum {
    NAMED_SURVIVORS = 5
};

/* Only a parent is told how a process ended, but the source sees whether it was killed. */
static void note_kill(struct capture *capture, const struct process *process)
{
    int signal = capture->window.account ? capture->window.account->spaces.target_killed : 0;
    bool is_oom = (signal == SIGKILL || signal == UNKNOWN_SIGNAL) &&
                  process->pid == capture->oom.pid && oom_watch_fired(&capture->oom);

    if (signal)
        capture->state.ended = (struct profile_ending){ENDED_BY_SIGNAL,
                                                       is_oom                     ? SIGKILL
                                                       : signal == UNKNOWN_SIGNAL ? 0
                                                                                  : signal,
                                                       is_oom};
}

static void announce_exit(struct capture *capture, const struct process *process)
{
    if (!capture->state.launched)
        note_kill(capture, process);

    struct profile_ending ended = capture->state.ended;
    AUTO_FREE char *who = xasprintf("pid %d (%s)", process->pid, process->image->name);

    if (!capture->state.launched && !ended.number)
        notices_say(&capture->notices, "%s has exited", who);
    else if (ended.how == ENDED_BY_SIGNAL)
        notices_say(&capture->notices, "%s was killed by signal %d (%s)", who, ended.number,
                    ended.out_of_memory ? "out of memory" : strsignal(ended.number));
    else
        notices_say(&capture->notices, "%s exited with status %d", who, ended.number);
}

/* They run on, and the window loses what they do from now on. */
static void note_survivors(struct capture *capture)
{
    struct window *window = &capture->window;
    size_t survivors = 0;

    tracker_notice_exits(&capture->tracker);
    vec_each (process, &capture->tracker.processes) {
        if (process->exiting || ++survivors > NAMED_SURVIVORS + 1)
            continue;

        AUTO_FREE char *before = window->left_running;

        window->left_running = survivors > NAMED_SURVIVORS
                                   ? xasprintf("%s and more", before)
                                   : xasprintf("%s%s%d (%s)", before ?: "", before ? ", " : "",
                                               process->pid, process->image->name);
    }
    window->account->losses[LOSS_CHILDREN] += survivors;
}

/* A launched command's descendants keep it going only under --follow-children. */
static bool target_has_exited(struct capture *capture)
{
    if (capture->state.target != TARGET_HELD && capture->state.target != TARGET_RUNNING)
        return false;
    if (capture->state.launched && capture->options.children != CHILDREN_ALL)
        return !tracker_find(&capture->tracker, capture->state.pid);
    return !capture->tracker.processes.count;
}

static void end_target(struct capture *capture)
{
    struct tracker *tracker = &capture->tracker;

    if (window_is_recording(&capture->window))
        note_survivors(capture);
    window_enter(capture, PHASE_CLOSED, NULL, &(struct error){""});
    while (tracker->processes.count)
        tracker_remove(tracker, vec_last(&tracker->processes)->pid);
    capture->state.target = TARGET_EXITED;
    wake_up(capture->notices.fd);
}

static int sooner(int a_ms, int b_ms)
{
    return (unsigned)a_ms < (unsigned)b_ms ? a_ms : b_ms;
}

int follower_catch_up(struct capture *capture)
{
    struct tracker *tracker = &capture->tracker;
    AUTO_VEC pid_list exited = {0};
    int timeout = -1;

    if (!capture->following)
        return -1;
    /* Before the drain, which then has all that these did. */
    tracker_notice_exits(tracker);
    vec_each (process, &tracker->processes)
        if (process->exiting)
            vec_push(&exited, process->pid);
    if (capture->source)
        timeout = capture->source->ops->drain(capture->source);
    else
        tracker_rescan(tracker);
    vec_each (pid, &exited) {
        const struct process *process = tracker_find(tracker, *pid);

        if (process && process->exiting && process->is_root)
            announce_exit(capture, process);
        if (process && process->exiting)
            tracker_remove(tracker, *pid);
    }
    vec_each (process, &tracker->processes)
        if (process->exiting)
            wake_up(capture->wake_fd);
    if (target_has_exited(capture))
        end_target(capture);
    if (capture->window.account)
        return sooner(timeout, window_tick(capture));
    tracker_prune(tracker);
    return timeout;
}

static void *follow(void *context)
{
    struct capture *capture = context;
    struct pollfd watched[] = {{.fd = capture->wake_fd, .events = POLLIN},
                               {.fd = capture->tracker.exits_fd, .events = POLLIN}};

    thread_hurry();
    for (int timeout = -1;;) {
        poll(watched, ARRAY_SIZE(watched), timeout);

        LOCKED(&capture->lock);

        if (!capture->following)
            return NULL;
        wake_clear(capture->wake_fd);
        timeout = follower_catch_up(capture);
    }
}

int follower_start(struct capture *capture, struct error *err)
{
    if (capture->following)
        return 0;
    if (tracker_init(&capture->tracker, &capture->binaries, err))
        return -1;
    capture->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    capture->following =
        capture->wake_fd >= 0 && thread_start(&capture->follower, follow, capture) == 0;
    if (capture->following)
        return 0;
    fail_in_kernel(err, "start a thread");
    close_pointer(&capture->wake_fd);
    tracker_deinit(&capture->tracker);
    return -1;
}

/* A wrapper may have moved the command into a cgroup. */
static void note_program(pid_t pid, void *context)
{
    struct capture *capture = context;

    if (pid == capture->oom.pid)
        oom_watch_set(&capture->oom, pid);
}

int follower_start_source(struct capture *capture, struct error *err)
{
    struct source_context context = {
        &capture->options,
        &capture->tracker,
        &capture->notices,
        capture->wake_fd,
        scans_request_exit,
        note_program,
        capture,
        .helper = capture->options.source == SOURCE_AUTO ? &ebpf_source_ops : NULL};

    if (capture->source)
        return 0;
    capture->source = capture->source_ops->create(&context, err);
    /* For what has changed since the target was chosen. */
    tracker_rescan(&capture->tracker);
    return capture->source ? 0 : -1;
}

void follower_stop(struct capture *capture)
{
    if (!capture->following)
        return;
    pthread_mutex_lock(&capture->lock);
    capture->following = false;
    wake_up(capture->wake_fd);
    pthread_mutex_unlock(&capture->lock);
    pthread_join(capture->follower, NULL);
    if (capture->source)
        capture->source->ops->destroy(capture->source);
    capture->source = NULL;
    close_pointer(&capture->wake_fd);
    tracker_deinit(&capture->tracker);
}

/* A process can have one tracer, and a sanitizer's leak check or a debugger needs to be it. */
static bool needs_ptrace(const struct process_image *image)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary && (binary_has_symbol(mapping->binary, "__asan_init") ||
                                binary_has_symbol(mapping->binary, "__lsan_init")))
            return true;
    return binary_has_symbol(image->program, "ptrace");
}

bool follower_loaded(pid_t pid, void *context)
{
    struct capture *capture = context;
    LOCKED(&capture->lock);

    capture->tracker.held = pid;
    follower_catch_up(capture);
    capture->tracker.held = 0;
    note_program(pid, capture);

    const struct process *process = tracker_find(&capture->tracker, pid);

    if (process && process->image->program && needs_ptrace(process->image))
        return false;
    /* Staying lets us hold the next program too, but keeps a debugger out. */
    return capture->options.children == CHILDREN_ALL || capture->launcher.launch.exiting ||
           (process && diagnose_wrapper(process->image));
}

void follower_exited(int wait_status, void *context)
{
    struct capture *capture = context;
    LOCKED(&capture->lock);
    struct process *process = tracker_find(&capture->tracker, capture->launcher.pid);
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

    capture->state.ended = (struct profile_ending){
        signal ? ENDED_BY_SIGNAL : ENDED_BY_EXIT, signal ?: WEXITSTATUS(wait_status),
        signal == SIGKILL && oom_watch_fired(&capture->oom)};
    oom_watch_deinit(&capture->oom);
    if (process) {
        process->exiting = true;
        process->wait_status = wait_status;
    }
    wake_up(capture->wake_fd);
}
