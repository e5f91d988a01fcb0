#include "process/launcher.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/tracee.h"
#include "base/thread.h"
#include "process/child.h"
#include "process/procfs.h"

enum {
    MAX_LOADER_STEPS = 200000,
    KILL_WAIT_MS = 2000,
    SYSCALL_STOP = SIGTRAP | 0x80,
};

static long trace_options(const struct launcher *launcher)
{
    return PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD |
           (launcher->launch.exiting ? PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT : 0) |
           (launcher->launch.follow_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
                                             : PTRACE_O_TRACECLONE);
}

static void resume(struct launcher *launcher, pid_t pid, long signal)
{
    ptrace(map_find(&launcher->steps, pid) ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0, signal);
}

static void report_loaded(struct launcher *launcher, pid_t pid)
{
    map_remove(&launcher->steps, pid);
    if (!launcher->was_held) {
        launcher->was_held = true;
        sem_post(&launcher->held);
        TEMP_FAILURE_RETRY(sem_wait(&launcher->released));
        /* From here on, it outlives the tool. */
        ptrace(PTRACE_SETOPTIONS, pid, 0, trace_options(launcher));
    }
    ptrace(launcher->launch.loaded(pid, launcher->launch.context) ? PTRACE_CONT : PTRACE_DETACH,
           pid, 0, 0);
}

/* The loader may also be the program itself, with the real one as its argument. */
static bool has_loader(pid_t pid)
{
    AUTO_FREE char *name = proc_text(pid, "comm");

    return proc_auxv(pid, AT_BASE) ||
           (name && (!strncmp(name, "ld-", 3) || !strncmp(name, "ld.so", 5)));
}

static void report_exiting(struct launcher *launcher, pid_t tid)
{
    pid_t pid = exit_trap_catch(&launcher->exits, tid);

    if (pid && launcher->was_held)
        launcher->launch.exiting(pid, launcher->launch.context);
    ptrace(PTRACE_CONT, tid, 0, 0);
}

static void handle_stop(struct launcher *launcher, pid_t pid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    bool follows = launcher->launch.follow_children;
    bool is_new_child = follows && event == PTRACE_EVENT_STOP && signal == SIGTRAP &&
                        pid != launcher->pid && !map_find(&launcher->steps, pid) &&
                        (!launcher->launch.exiting || proc_status(pid, "Tgid") == pid);

    /* A thread that calls exec takes over the id of a first thread that has ended. */
    if (event == PTRACE_EVENT_EXEC)
        exit_trap_forget(&launcher->exits, pid);
    if (event == PTRACE_EVENT_EXIT) {
        report_exiting(launcher, pid);
    } else if (event == PTRACE_EVENT_EXEC && has_loader(pid)) {
        *map_insert(&launcher->steps, pid, NULL) = 0;
        resume(launcher, pid, 0);
    } else if (event == PTRACE_EVENT_EXEC || is_new_child) {
        report_loaded(launcher, pid);
    } else if (signal == SYSCALL_STOP) {
        if (++*map_insert(&launcher->steps, pid, NULL) > MAX_LOADER_STEPS || tracee_is_loaded(pid))
            report_loaded(launcher, pid);
        else
            resume(launcher, pid, 0);
    } else if (!launcher->launch.exiting &&
               (event == PTRACE_EVENT_CLONE || (!follows && pid != launcher->pid))) {
        /* A program with threads is no wrapper. */
        ptrace(PTRACE_DETACH, pid, 0, event ? 0L : signal);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, pid, 0, 0);
    } else {
        resume(launcher, pid, event ? 0 : signal);
    }
}

static int fork_child(struct launcher *launcher)
{
    int go[2], report[2];

    /* A socket, so that writing to a child that is gone raises no SIGPIPE. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, go))
        return -1;
    AUTO_CLOSE int child_go = go[0];

    launcher->go_fd = go[1];
    if (pipe2(report, O_CLOEXEC))
        return -1;
    AUTO_CLOSE int child_report = report[1];

    launcher->report_fd = report[0];
    launcher->pid = fork();
    if (launcher->pid == 0) {
        close(launcher->go_fd);
        child_run(launcher->setup, child_go, child_report);
    }
    if (launcher->pid < 0)
        return -1;
    launcher->pidfd = syscall(SYS_pidfd_open, launcher->pid, 0);
    return 0;
}

static void let_exec(struct launcher *launcher)
{
    send(launcher->go_fd, "", 1, MSG_NOSIGNAL);
}

static pid_t wait_for_any(struct launcher *launcher, int *status)
{
    for (;;) {
        errand_serve(&launcher->errands);
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);

        pid_t pid = waitpid(-1, status, __WALL | __WNOTHREAD);

        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        if (pid > 0 || errno != EINTR)
            return pid;
    }
}

/* The kernel detaches all that this thread traces when it ends, for whatever reason. */
static void *supervise(void *context)
{
    struct launcher *launcher = context;
    int status;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (fork_child(launcher)) {
        launcher->start_errno = errno;
    } else if (launcher->launch.no_hold || ptrace(PTRACE_SEIZE, launcher->pid, 0,
                                                  trace_options(launcher) | PTRACE_O_EXITKILL)) {
        launcher->before_exec = launcher->was_held = true;
        sem_post(&launcher->held);
    } else {
        let_exec(launcher);
    }
    for (pid_t pid; (pid = wait_for_any(launcher, &status)) > 0;) {
        if (WIFSTOPPED(status)) {
            handle_stop(launcher, pid, status);
            continue;
        }
        map_remove(&launcher->steps, pid);
        exit_trap_forget(&launcher->exits, pid);
        if (pid == launcher->pid && launcher->was_held)
            launcher->launch.exited(status, launcher->launch.context);
        else if (pid == launcher->pid)
            launcher->early_status = status;
    }
    errand_close(&launcher->errands);
    if (!launcher->was_held)
        sem_post(&launcher->held);
    return NULL;
}

/* Waits until the exec has happened or failed. */
static int check_exec(struct launcher *launcher, struct error *err)
{
    int error = launcher->start_errno;

    if (!error && TEMP_FAILURE_RETRY(read(launcher->report_fd, &error, sizeof(error))) <= 0)
        return 0;
    return fail(err, "cannot run '%s': %s; check %s", launcher->command, strerror(error),
                error == ENOENT ? "its name and the PATH" : "the file, its mode and your limits");
}

int launcher_init(struct launcher *launcher, const struct launch *launch, struct error *err)
{
    *launcher = (struct launcher){.launch = *launch, .pidfd = -1, .go_fd = -1, .report_fd = -1};
    launcher->setup = child_setup_create(launch, err);
    if (!launcher->setup)
        return -1;
    sem_init(&launcher->held, 0, 0);
    sem_init(&launcher->released, 0, 0);
    if (thread_start(&launcher->thread, supervise, launcher)) {
        child_setup_destroy(launcher->setup);
        return fail(err, "cannot start a thread: %m; raise the limit with ulimit -u");
    }
    launcher->command = xstrdup(launch->argv[0]);
    TEMP_FAILURE_RETRY(sem_wait(&launcher->held));
    if (launcher->was_held)
        return 0;
    if (check_exec(launcher, err) == 0)
        error_format(
            err, "'%s' ended while it was being loaded (wait status %#x); run it alone to see why",
            launcher->command, launcher->early_status);
    launcher_deinit(launcher);
    return -1;
}

int launcher_exec(struct launcher *launcher, struct error *err)
{
    launcher->before_exec = false;
    let_exec(launcher);
    return check_exec(launcher, err);
}

int launcher_release(struct launcher *launcher, struct error *err)
{
    sem_post(&launcher->released);
    return launcher->before_exec ? launcher_exec(launcher, err) : 0;
}

void launcher_end(struct launcher *launcher, int signal)
{
    struct pollfd exit = {.fd = launcher->pidfd, .events = POLLIN};

    syscall(SYS_pidfd_send_signal, launcher->pidfd, signal, NULL, 0);
    /* It may be stopped, or about to be held. */
    syscall(SYS_pidfd_send_signal, launcher->pidfd, SIGCONT, NULL, 0);
    sem_post(&launcher->released);
    if (signal == SIGKILL)
        TEMP_FAILURE_RETRY(poll(&exit, 1, KILL_WAIT_MS));
}

void launcher_deinit(struct launcher *launcher)
{
    siginfo_t ignored;

    pthread_cancel(launcher->thread);
    pthread_join(launcher->thread, NULL);
    waitid(P_PIDFD, launcher->pidfd, &ignored, WEXITED | WNOHANG);
    close_pointer(&launcher->pidfd);
    close_pointer(&launcher->go_fd);
    close_pointer(&launcher->report_fd);
    child_setup_destroy(launcher->setup);
    map_deinit(&launcher->steps);
    exit_trap_deinit(&launcher->exits);
    free(launcher->command);
}
