#include "process/exit_trap.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "process/procfs.h"

enum {
    POLL_US = 100
};

static const uint64_t patience_ns = 10 * NS_PER_SECOND;

/* -1 if it is in none, or is running. */
static long system_call_of(pid_t tid)
{
    AUTO_FREE char *text = proc_text(tid, "syscall");
    long number;

    return text && sscanf(text, "%ld", &number) == 1 ? number : -1;
}

static bool is_gone(const struct exit_trap *trap, pid_t tid)
{
    return map_find(&trap->passed, tid) || proc_status(tid, "VmSize") < 0;
}

static bool is_at_exit(pid_t tid)
{
    siginfo_t stop;

    return !ptrace(PTRACE_GETSIGINFO, tid, 0, &stop) && stop.si_code >> 8 == PTRACE_EVENT_EXIT;
}

/* False if the thread lives on: it has ended the others so as to call exec, and waits for them. */
static bool await_exit(const struct exit_trap *trap, pid_t tid, uint64_t deadline_ns)
{
    while (!is_at_exit(tid) && !is_gone(trap, tid)) {
        long call = system_call_of(tid);

        if (call == SYS_execve || call == SYS_execveat || monotonic_ns() > deadline_ns)
            return false;
        usleep(POLL_US);
    }
    return true;
}

pid_t exit_trap_catch(struct exit_trap *trap, pid_t tid)
{
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    AUTO_VEC pid_list threads = {0};
    unsigned long status = 0;
    bool is_new;

    map_insert(&trap->passed, tid, &is_new);
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &status);
    /* Whoever kills a process, as the kernel does when memory runs out, must not be kept waiting.
     */
    if (!is_new || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
        return 0;
    pid_t pid = proc_status(tid, "Tgid");
    bool ends_alone = system_call_of(tid) == SYS_exit;

    /* Thousands of threads may end alone, so the usual case is told without listing them. */
    if (ends_alone && tid != pid && !is_gone(trap, pid))
        return 0;
    proc_threads(pid, &threads);
    vec_each (other, &threads)
        if (ends_alone ? !is_gone(trap, *other) : !await_exit(trap, *other, deadline_ns))
            return 0;
    vec_each (other, &threads)
        map_insert(&trap->passed, *other, NULL);
    return pid;
}

void exit_trap_forget(struct exit_trap *trap, pid_t tid)
{
    map_remove(&trap->passed, tid);
}

void exit_trap_deinit(struct exit_trap *trap)
{
    map_deinit(&trap->passed);
}
