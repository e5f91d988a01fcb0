/* Takes scans: on demand, at a window's end, and at a process's exit. */
#include <unistd.h>

#include "capture/capture_state.h"

void scans_init(struct scans *scans)
{
    pthread_mutex_init(&scans->lock, NULL);
    pthread_cond_init(&scans->has_work, NULL);
    scans->scanner = scanner_create();
}

void scans_deinit(struct scans *scans)
{
    scanner_destroy(scans->scanner);
}

static void unpin(struct process_scan *scan)
{
    if (scan->pins)
        --*TAKE(scan->pins);
}

void scan_list_unpin(const scan_list *scans)
{
    vec_each (scan, scans)
        unpin(scan);
}

static void process_scan_deinit(struct process_scan *scan)
{
    unpin(scan);
    scan_destroy(TAKE(scan->scan));
    vec_deinit(&scan->sample_keys);
}

void scan_list_deinit(scan_list *scans)
{
    vec_each (scan, scans)
        process_scan_deinit(scan);
    vec_deinit(scans);
}

/* One scan under way. */
struct job {
    struct capture *capture;
    struct scan_request request;
    struct process_scan result;
    uint64_t window; /* the serial number of the one that `known` is of */
    known_list known;
    bool knows_all;
    bool was_run;
    int failed;
    struct error error;
};

/* A sampled block is listed with its weight. False if that hides its size. */
static bool real_size(const struct capture_options *options, const struct totals *totals,
                      const struct profile_block *block, uint64_t *size)
{
    const uint64_t surely_sampled = 32; /* periods */

    *size = totals->size & SIZE_RANGE ? (uint64_t)block->bytes : totals->size;
    return !(totals->size & SIZE_RANGE) || *size >= surely_sampled * options->sample_bytes;
}

static void list_known_blocks(struct job *job, const struct tally *tally)
{
    struct account *account = job->capture->window.account;
    AUTO_FREE uint32_t *group_of = xcalloc(tally->totals.count + 1, sizeof(*group_of)); /* 1 + it */
    uint64_t size;

    vec_each (block, &tally->blocks) {
        const struct totals *totals = &tally->totals.items[block->sample].totals;
        const struct kept_stack *stack = stack_store_at(&account->stacks, totals->stack);

        if (stack->space != job->result.space || stack->kind != KIND_HEAP ||
            !real_size(account->options, totals, block, &size))
            continue;
        if (!group_of[block->sample]) {
            vec_push(&job->result.sample_keys, totals_key(totals->stack, totals->size, 0));
            group_of[block->sample] = job->result.sample_keys.count;
        }
        vec_push(&job->known, {block->address, size, group_of[block->sample] - 1, totals->stack});
    }
}

static bool was_seen_from_start(const struct window *window, uint32_t number)
{
    const struct address_space *space = spaces_at(&window->account->spaces, number);
    uint64_t began = window->account->entered[PHASE_RECORDING];

    if (window->account->phase == PHASE_SETTLED && !window->ends_when_settled)
        return false;
    return window->precedes_target || (space->began_by_exec && began && space->since >= began);
}

/* The process is stopped, so what the source has once it is drained is just what the heap has. */
static int read_known_blocks(void *context, struct error *err)
{
    struct job *job = context;
    struct capture *capture = job->capture;
    LOCKED(&capture->lock);
    CLEANUP(tally_deinit) struct tally tally = {0};

    follower_catch_up(capture);

    const struct process *process = tracker_find(&capture->tracker, job->request.pid);

    if (!process || !window_is_recording(&capture->window))
        return 0;
    job->result.space = process->space;
    job->knows_all = was_seen_from_start(&capture->window, process->space);
    job->result.pins = &capture->scans.pins;
    capture->scans.pins++;
    job->window = capture->windows_opened;
    if (take_tally(capture, (struct tally_request){.blocks = true}, &tally, err))
        return -1;
    list_known_blocks(job, &tally);
    return 0;
}

static void run(struct job *job)
{
    LOCKED(&job->capture->scans.lock);
    struct scan *scan = scan_read(job->capture->scans.scanner, &job->request, &job->error);

    job->result.scan = scan;
    job->failed = !scan || scan_analyse(scan, job->window ? &job->known : NULL, job->knows_all,
                                        job->request.progress, &job->error);
    job->was_run = true;
    vec_deinit(&job->known);
    if (job->failed)
        process_scan_deinit(&job->result);
}

static void run_if_tracer(void *context)
{
    struct job *job = context;

    job->request.is_traced =
        proc_status(proc_live_thread(job->request.pid), "TracerPid") == gettid();
    if (job->request.is_traced)
        run(job);
}

static struct job job_for(struct capture *capture, pid_t pid, struct progress *progress)
{
    return (struct job){capture, .request = {.pid = pid,
                                             .max_pause_ns = capture->options.max_pause_ns,
                                             .progress = progress,
                                             .while_stopped = read_known_blocks}};
}

/* A process has one tracer. While that is the launcher's thread, the scan has to run there. */
static void run_anywhere(struct job *job, bool launched)
{
    struct launcher *launcher = &job->capture->launcher;

    job->request.context = job;
    if (launched && proc_status(proc_live_thread(job->request.pid), "TracerPid") > 0)
        errand_send(&launcher->errands, launcher->thread, run_if_tracer, job);
    if (!job->was_run)
        run(job);
}

static bool *has_last_scan(struct capture *capture, uint32_t space)
{
    return &spaces_at(&capture->window.account->spaces, space)->has_last_scan;
}

static void keep_in_window(struct job *job)
{
    struct capture *capture = job->capture;
    LOCKED(&capture->lock);

    if (job->failed)
        notices_say(&capture->notices, "warning: pid %d was not scanned: %s", job->request.pid,
                    job->error.message);
    else if (capture->window.account && job->window == capture->windows_opened &&
             !TAKE_LEAVING(*has_last_scan(capture, job->result.space), true))
        vec_push(&capture->window.scans, job->result);
    else
        process_scan_deinit(&job->result);
}

/* Those that run. A command that is held has not begun to. */
static pid_list list_processes(struct capture *capture, bool *launched)
{
    LOCKED(&capture->lock);
    pid_list pids = {0};

    follower_catch_up(capture);
    *launched = capture->state.launched;
    vec_each (process, &capture->tracker.processes)
        if (capture->state.target == TARGET_RUNNING && !process->exiting && !process->is_stub)
            vec_push(&pids, process->pid);
    return pids;
}

void scans_end_window(struct capture *capture)
{
    bool launched;
    AUTO_VEC pid_list pids = list_processes(capture, &launched);

    vec_each (pid, &pids) {
        struct job job = job_for(capture, *pid, NULL);

        run_anywhere(&job, launched);
        /* One that has exited meanwhile had its scan then. */
        if (!job.failed || proc_live_thread(*pid))
            keep_in_window(&job);
    }
}

int scans_take(struct capture *capture, scan_list *scans, struct progress *progress,
               struct error *err)
{
    bool launched;
    AUTO_VEC pid_list pids = list_processes(capture, &launched);

    vec_each (pid, &pids) {
        struct job job = job_for(capture, *pid, progress);

        run_anywhere(&job, launched);
        if (!job.failed)
            vec_push(scans, job.result);
        else if (proc_live_thread(*pid))
            return fail(err, "%s", job.error.message);
    }
    return scans->count ? 0 : fail(err, "the target has exited; --scan scans it as it does");
}

static bool wants_exit(struct capture *capture, pid_t pid)
{
    const struct process *process = tracker_find(&capture->tracker, pid);

    return capture->options.scan && window_is_recording(&capture->window) && process &&
           !process->is_stub && !*has_last_scan(capture, process->space);
}

void scans_catch_exit(pid_t pid, void *context)
{
    struct capture *capture = context;
    struct job job = job_for(capture, pid, NULL);
    {
        LOCKED(&capture->lock);

        follower_catch_up(capture);
        if (!wants_exit(capture, pid))
            return;
    }
    job.request.at_exit = job.request.is_traced = true;
    job.request.context = &job;
    run(&job);
    keep_in_window(&job);
}

bool scans_request_exit(pid_t pid, void *context)
{
    struct capture *capture = context;

    if (!capture->scans.is_running || !wants_exit(capture, pid))
        return false;
    vec_push(&capture->scans.exiting, pid);
    pthread_cond_signal(&capture->scans.has_work);
    return true;
}

/* Both are called with the capture's lock, and give it up meanwhile. */

static void serve_exit(struct capture *capture)
{
    pid_list *exiting = &capture->scans.exiting;
    struct job job = job_for(capture, exiting->items[0], NULL);
    bool launched = capture->state.launched;

    memmove(exiting->items, exiting->items + 1, --exiting->count * sizeof(pid_t));
    pthread_mutex_unlock(&capture->lock);
    job.request.at_exit = true;
    run_anywhere(&job, launched);
    keep_in_window(&job);
    pthread_mutex_lock(&capture->lock);
    if (capture->source && capture->source->ops->let_exit)
        capture->source->ops->let_exit(capture->source, job.request.pid);
}

static void serve_window_end(struct capture *capture)
{
    uint64_t window = capture->windows_opened;

    capture->window.ends_when_settled = false;
    pthread_mutex_unlock(&capture->lock);
    scans_end_window(capture);
    pthread_mutex_lock(&capture->lock);
    if (window == capture->windows_opened)
        window_enter(capture, PHASE_CLOSED, NULL, &(struct error){""});
}

static void *serve(void *context)
{
    struct capture *capture = context;
    const struct window *window = &capture->window;
    LOCKED(&capture->lock);

    while (capture->scans.is_running) {
        if (capture->scans.exiting.count)
            serve_exit(capture);
        else if (window->ends_when_settled && window->account->phase == PHASE_SETTLED)
            serve_window_end(capture);
        else
            pthread_cond_wait(&capture->scans.has_work, &capture->lock);
    }
    return NULL;
}

int scans_start(struct capture *capture, struct error *err)
{
    struct scans *scans = &capture->scans;

    if (!capture->options.scan || scans->is_running)
        return 0;
    scans->is_running = thread_start(&scans->thread, serve, capture) == 0;
    return scans->is_running
               ? 0
               : fail(err, "cannot start a thread: %m; raise the limit with ulimit -u");
}

void scans_stop(struct capture *capture)
{
    struct scans *scans = &capture->scans;

    pthread_mutex_lock(&capture->lock);
    bool was_running = TAKE_LEAVING(scans->is_running, false);

    pthread_cond_signal(&scans->has_work);
    pthread_mutex_unlock(&capture->lock);
    if (was_running)
        pthread_join(scans->thread, NULL);
    vec_deinit(&scans->exiting);
}
