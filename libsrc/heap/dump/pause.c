#include "heap/dump/pause.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/tracee.h"
#include "base/map.h"
#include "base/thread.h"
#include "base/units.h"
#include "process/procfs.h"

enum {
    POLL_US = 50,
    POLLS_BETWEEN_EXIT_CHECKS = 16,
    LONGEST_RUN_US = 4000, /* on a busy machine, a thread waits about this long for its turn */
};

struct tracee {
    struct thread_state state;
    bool stopped, gone;
    bool must_stay; /* it was stopped by something else, so it must not run, even a little */
};

struct pause {
    struct pause_request request;
    VEC(struct tracee) tracees;
    struct map seen; /* thread ids */
    struct error error;
    bool failed, expired;

    pthread_t tracer;
    sem_t stopped, released;
    sigset_t signals_before;
    timer_t continuer;
    bool has_continuer;
};

/* A thread that has exited has no memory, and never stops. */
static bool has_exited(pid_t tid)
{
    return proc_status(tid, "VmSize") < 0;
}

static int explain_refusal(pid_t pid, pid_t tid, struct error *err)
{
    int cause = errno;
    int64_t tracer = proc_status(tid, "TracerPid");

    if (tracer > 0)
        return fail(err, "cannot stop process %d: process %d traces it; detach that first", pid,
                    (int)tracer);
    return fail(err,
                "cannot stop process %d: %s; run as root or with CAP_SYS_PTRACE, or as its user "
                "where kernel.yama.ptrace_scope is 0",
                pid, strerror(cause));
}

/* Gives how many it had not seen before. */
static int seize_new_threads(struct pause *pause, struct error *err)
{
    AUTO_VEC pid_list tids = {0};
    int count = 0;
    bool is_new;

    proc_threads(pause->request.pid, &tids);
    vec_each (tid, &tids) {
        map_insert(&pause->seen, *tid, &is_new);
        count += is_new;
        if (!is_new)
            continue;
        if ((pause->request.is_traced || ptrace(PTRACE_SEIZE, *tid, 0, 0) == 0) &&
            ptrace(PTRACE_INTERRUPT, *tid, 0, 0) == 0) {
            vec_push(&pause->tracees, {.state.tid = *tid});
            continue;
        }
        int cause = errno;

        if (!has_exited(*tid)) {
            errno = cause;
            return explain_refusal(pause->request.pid, *tid, err);
        }
    }
    return count;
}

/*
 * Asks ptrace, not wait(): another thread of ours may be the tracee's parent, and take its wait
 * status. And until a status is taken, the kernel delivers the signal of a stop if we die.
 */
static int poll_tracee(const struct pause *pause, struct tracee *tracee, bool check_exit,
                       struct error *err)
{
    pid_t tid = tracee->state.tid;
    siginfo_t stop;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &stop)) {
        tracee->gone = check_exit && has_exited(tid);
        return 0;
    }
    bool is_interrupt = stop.si_code >> 8 == PTRACE_EVENT_STOP;

    if (!is_interrupt && !pause->request.is_traced) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        ptrace(PTRACE_CONT, tid, 0, (long)stop.si_signo);
    } else if (thread_state_read(&tracee->state, tid) == 0) {
        tracee->stopped = true;
        tracee->must_stay = !is_interrupt || stop.si_signo != SIGTRAP;
        if (!tracee->must_stay)
            tracee_restart_wait(tid);
    } else if (errno == ENOEXEC) {
        return fail(err, "cannot scan a 32-bit program");
    }
    return 0;
}

static int await_stops(struct pause *pause, struct error *err)
{
    for (unsigned polls = 1;; polls++) {
        pid_t running = 0;

        vec_each (tracee, &pause->tracees) {
            if (tracee->stopped || tracee->gone)
                continue;
            if (poll_tracee(pause, tracee, polls % POLLS_BETWEEN_EXIT_CHECKS == 0, err))
                return -1;
            if (!tracee->stopped && !tracee->gone)
                running = tracee->state.tid;
        }
        if (!running)
            return 0;
        if (monotonic_ns() >= pause->request.deadline_ns)
            return fail(err, "thread %d did not stop in time; try again, or raise --max-pause",
                        running);
        usleep(POLL_US);
    }
}

/* A thread may start another until it stops, so the list is read until it has no new one. */
static int stop_all(struct pause *pause, struct error *err)
{
    for (;;) {
        if (await_stops(pause, err))
            return -1;
        int added = seize_new_threads(pause, err);

        if (added <= 0)
            return added;
    }
}

/* False if there was none. */
static bool run_on_ill_timed(struct pause *pause, unsigned microseconds)
{
    bool any = false;

    vec_each (tracee, &pause->tracees) {
        if (tracee->stopped && !tracee->must_stay &&
            pause->request.is_ill_timed(&tracee->state, pause->request.context)) {
            ptrace(PTRACE_CONT, tracee->state.tid, 0, 0);
            tracee->stopped = false;
            any = true;
        }
    }
    if (any)
        usleep(microseconds);
    vec_each (tracee, &pause->tracees)
        if (!tracee->stopped && !tracee->gone)
            ptrace(PTRACE_INTERRUPT, tracee->state.tid, 0, 0);
    return any;
}

static int stop_at_a_good_time(struct pause *pause, struct error *err)
{
    uint64_t start = monotonic_ns(), waited;

    do {
        if (stop_all(pause, err))
            return -1;
        waited = monotonic_ns() - start;
    } while (waited < pause->request.run_on_ns &&
             run_on_ill_timed(pause, MIN(POLL_US + waited / 1000 / 8, LONGEST_RUN_US)));
    vec_each (tracee, &pause->tracees)
        if (tracee->stopped)
            return 0;
    return fail(err, "process %d has exited", pause->request.pid);
}

static void *trace(void *context)
{
    struct pause *pause = context;
    struct timespec deadline = timespec_of(pause->request.deadline_ns);

    pause->failed = stop_at_a_good_time(pause, &pause->error);
    sem_post(&pause->stopped);
    pause->expired =
        !pause->failed &&
        TEMP_FAILURE_RETRY(sem_clockwait(&pause->released, CLOCK_MONOTONIC, &deadline));
    /* The end of this thread would do it too, but only after pthread_join() has returned. */
    vec_each (tracee, &pause->tracees)
        if (tracee->stopped)
            ptrace(PTRACE_DETACH, tracee->state.tid, 0, 0);
    return NULL;
}

/* While memscope is stopped, the target would stay so. Ctrl+Z can wait, and SIGSTOP be undone. */
static void resist_being_stopped(struct pause *pause)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = timespec_of(pause->request.deadline_ns)};
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &pause->signals_before);
    pause->has_continuer = timer_create(CLOCK_MONOTONIC, &event, &pause->continuer) == 0;
    if (pause->has_continuer)
        timer_settime(pause->continuer, TIMER_ABSTIME, &when, NULL);
}

static void pause_destroy(struct pause *pause)
{
    if (pause->has_continuer)
        timer_delete(pause->continuer);
    pthread_sigmask(SIG_SETMASK, &pause->signals_before, NULL);
    vec_each (tracee, &pause->tracees)
        vec_deinit(&tracee->state.vector_words);
    vec_deinit(&pause->tracees);
    map_deinit(&pause->seen);
    free(pause);
}

struct pause *pause_begin(const struct pause_request *request, thread_list *threads,
                          struct error *err)
{
    struct pause *pause = xcalloc(1, sizeof(*pause));

    pause->request = *request;
    sem_init(&pause->stopped, 0, 0);
    sem_init(&pause->released, 0, 0);
    resist_being_stopped(pause);
    if (request->is_traced) {
        pause->failed = stop_at_a_good_time(pause, &pause->error);
    } else if (thread_start(&pause->tracer, trace, pause) == 0) {
        TEMP_FAILURE_RETRY(sem_wait(&pause->stopped));
    } else {
        error_format(err, "cannot start a thread: %m; raise the limit with ulimit -u");
        pause_destroy(pause);
        return NULL;
    }
    if (pause->failed) {
        *err = pause->error;
        pause_end(pause);
        return NULL;
    }
    vec_each (tracee, &pause->tracees) {
        if (tracee->stopped) {
            vec_push(threads, tracee->state);
            memset(&tracee->state.vector_words, 0, sizeof(tracee->state.vector_words));
        }
    }
    return pause;
}

bool pause_end(struct pause *pause)
{
    sem_post(&pause->released);
    if (!pause->request.is_traced)
        pthread_join(pause->tracer, NULL);

    bool held = !pause->expired;

    pause_destroy(pause);
    return held;
}

void thread_list_deinit(thread_list *threads)
{
    vec_each (thread, threads)
        vec_deinit(&thread->vector_words);
    vec_deinit(threads);
}
