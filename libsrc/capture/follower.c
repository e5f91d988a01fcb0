#include "capture/follower.h"

#include <poll.h>
#include <sys/wait.h>

#include "base/thread.h"
#include "capture/deferred_frees.h"

enum {
    MAX_ROUNDS = 3,
    NAMED_SURVIVORS = 5,
};

static void announce_exit(struct capture *capture, const struct process *process)
{
    struct news *news = &capture->engine.news;
    struct profile_ending ended = capture->state.ended;

    if (!capture->state.launched)
        news_say(news, "pid %d (%s) has exited", process->pid, process->image->name);
    else if (ended.how == ENDED_BY_SIGNAL)
        news_say(news, "pid %d (%s) was killed by signal %d (%s)", process->pid,
                 process->image->name, ended.number,
                 ended.out_of_memory ? "out of memory" : strsignal(ended.number));
    else
        news_say(news, "pid %d (%s) exited with status %d", process->pid, process->image->name,
                 ended.number);
}

static void forget_process(struct capture *capture, pid_t pid)
{
    struct process *process = tracker_find(&capture->engine.tracker, pid);

    if (!process || !process->exiting)
        return;
    vec_each (root, &capture->roots) {
        if (*root == pid) {
            announce_exit(capture, process);
            *root = capture->roots.items[--capture->roots.count];
        }
    }
    if (capture->window)
        coverage_note_exit(&capture->window->coverage, pid);
    tracker_remove(&capture->engine.tracker, pid);
}

/* True if there is reason to go round again. */
static bool take_one_batch(struct capture *capture)
{
    struct engine *engine = &capture->engine;
    struct window *window = capture->window;
    AUTO_VEC pid_list exited = {0};
    CLEANUP(batch_deinit) struct batch batch;

    /* All that these did is in the batch that is taken next. */
    tracker_notice_exits(&engine->tracker);
    vec_each (process, &engine->tracker.processes)
        if (process->exiting)
            vec_push(&exited, process->pid);
    if (window)
        window_before_batch(window);
    feed_take(&engine->feed, &batch);
    vec_each (change, &batch.changes) {
        struct process *process = tracker_apply(&engine->tracker, change);

        if (window)
            window_note_change(window, change, process);
    }

    bool again = window && window_take_batch(window, &batch);

    vec_each (pid, &exited)
        forget_process(capture, *pid);
    vec_each (process, &engine->tracker.processes)
        again |= process->exiting;
    if (!window)
        tracker_prune(&engine->tracker);
    feed_pause(&engine->feed, news_is_flooded(&engine->news));
    return again;
}

void follower_close_window(struct capture *capture)
{
    if (!capture->window || !capture->window->attached)
        return;
    window_tick(capture->window);
    coverage_verify(&capture->window->coverage);
    if (capture->engine.shape.in_kernel)
        deferred_frees_await(capture->window->tables.globals);
    window_detach(capture->window);
    feed_pause(&capture->engine.feed, false);
    take_one_batch(capture);
    window_tick(capture->window);
    bell_ring(capture->engine.news.bell);
}

/* Unless the user asked for more, the window ends with the command, and its descendants run on. */
static void leave_descendants(struct capture *capture)
{
    struct tracker *tracker = &capture->engine.tracker;
    bool counts = capture->window && capture->window->attached;
    size_t survivors = 0;

    tracker_notice_exits(tracker);
    vec_each (process, &tracker->processes) {
        if (!counts || process->exiting || ++survivors > NAMED_SURVIVORS + 1)
            continue;

        AUTO_FREE char *before = capture->left_running;

        capture->left_running = survivors > NAMED_SURVIVORS
                                    ? xasprintf("%s and more", before)
                                    : xasprintf("%s%s%d (%s)", before ?: "", before ? ", " : "",
                                                process->pid, process->image->name);
    }
    if (counts)
        capture->window->losses[LOSS_CHILDREN] += survivors;
    follower_close_window(capture);
    while (tracker->processes.count)
        tracker_remove(tracker, vec_last(&tracker->processes)->pid);
}

void follower_catch_up(struct capture *capture)
{
    enum target_state *target = &capture->state.target;

    for (int round = 1; take_one_batch(capture); round++) {
        if (round == MAX_ROUNDS) {
            bell_ring(capture->engine.feed.bell);
            break;
        }
    }
    if (*target == TARGET_RUNNING && capture->state.launched &&
        capture->options.children != CHILDREN_ALL &&
        !tracker_find(&capture->engine.tracker, capture->state.pid))
        leave_descendants(capture);
    if (*target != TARGET_NONE && *target != TARGET_EXITED &&
        !capture->engine.tracker.processes.count) {
        follower_close_window(capture);
        *target = TARGET_EXITED;
        bell_ring(capture->engine.news.bell);
    }
    if (capture->window && window_phase(capture->window) == PHASE_CLOSED)
        follower_close_window(capture);
}

static void *follow(void *context)
{
    struct capture *capture = context;
    struct pollfd sources[] = {{.fd = capture->engine.feed.bell, .events = POLLIN},
                               {.fd = capture->engine.tracker.exits_fd, .events = POLLIN}};

    thread_hurry();
    for (int timeout = 0;;) {
        bool woken = poll(sources, ARRAY_SIZE(sources), timeout) != 0;

        LOCKED(&capture->lock);
        if (capture->stopping)
            return NULL;
        if (woken) {
            bell_clear(capture->engine.feed.bell);
            follower_catch_up(capture);
        }
        oom_watch_update(&capture->oom);
        timeout = capture->window ? window_tick(capture->window) : -1;
    }
}

int follower_start(struct capture *capture, bool has_target, struct error *err)
{
    struct engine *engine = &capture->engine;

    if (capture->following)
        return 0;
    if (tracker_init(&engine->tracker, &engine->library, capture->options.follow_children, err))
        return -1;
    capture->stopping = false;
    if (feed_init(&engine->feed, has_target, err) == 0) {
        capture->following = thread_start(&capture->follower, follow, capture) == 0;
        if (capture->following)
            return 0;
        fail_in_kernel(err, "start a thread");
    }
    feed_deinit(&engine->feed);
    tracker_deinit(&engine->tracker);
    return -1;
}

void follower_stop(struct capture *capture)
{
    if (!capture->following)
        return;
    pthread_mutex_lock(&capture->lock);
    capture->stopping = true;
    bell_ring(capture->engine.feed.bell);
    pthread_mutex_unlock(&capture->lock);
    pthread_join(capture->follower, NULL);
    feed_deinit(&capture->engine.feed);
    tracker_deinit(&capture->engine.tracker);
    capture->following = false;
}

bool follower_loaded(pid_t pid, void *context)
{
    struct capture *capture = context;

    LOCKED(&capture->lock);
    follower_catch_up(capture);

    const struct process *process = tracker_find(&capture->engine.tracker, pid);

    if (pid == capture->oom.pid)
        oom_watch_set(&capture->oom, pid);
    if (capture->window)
        coverage_note_held(&capture->window->coverage, pid);
    const struct binary *program = process ? process->image->program : NULL;

    /* A process can have one tracer, and a sanitizer's leak check or a debugger needs to be it. */
    if (program && (binary_has_symbol(program, "__asan_init") ||
                    binary_has_symbol(program, "__lsan_") || binary_has_symbol(program, "ptrace")))
        return false;
    return capture->options.children == CHILDREN_ALL ||
           (program &&
            (binary_has_symbol(program, "execv") || binary_has_symbol(program, "execl")));
}

void follower_exited(int wait_status, void *context)
{
    struct capture *capture = context;

    LOCKED(&capture->lock);
    struct process *process = tracker_find(&capture->engine.tracker, capture->launcher.pid);

    if (WIFSIGNALED(wait_status))
        capture->state.ended = (struct profile_ending){ENDED_BY_SIGNAL, WTERMSIG(wait_status),
                                                       WTERMSIG(wait_status) == SIGKILL &&
                                                           oom_watch_fired(&capture->oom)};
    else
        capture->state.ended =
            (struct profile_ending){ENDED_BY_EXIT, WEXITSTATUS(wait_status), false};
    oom_watch_deinit(&capture->oom);
    if (process)
        process->exiting = true;
    bell_ring(capture->engine.feed.bell);
}
