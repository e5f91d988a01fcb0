#include "cli/relay.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

static const int relayed[] = {SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};

/* A signal handler takes no context. */
static struct {
    pid_t pid; /* 0 while there is no relay */
    int pidfd;
    struct sigaction before[ARRAY_SIZE(relayed)];
} relay;

/* The terminal signals its whole foreground group, but a hangup goes to the session's leader. */
static bool terminal_reached_command(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && getpgid(relay.pid) == getpgrp() &&
           !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

static void pass_on(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    int saved_errno = errno;

    /* What the command sent to its parent or to its group must not come back to it. */
    if (!terminal_reached_command(info) && info->si_pid != relay.pid)
        syscall(SYS_pidfd_send_signal, relay.pidfd, number, NULL, 0);
    errno = saved_errno;
}

/*
 * Even a signal that we inherited as ignored is passed on. The command inherited that too, so it
 * ignores the signal, unless it has set up a handler of its own.
 */
void relay_start(pid_t pid, int pidfd)
{
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};

    relay.pid = pid;
    relay.pidfd = pidfd;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(relayed); i++)
        sigaction(relayed[i], &action, &relay.before[i]);
}

void relay_stop(void)
{
    for (size_t i = 0; relay.pid && i < ARRAY_SIZE(relayed); i++) {
        if (relay.before[i].sa_handler == SIG_DFL)
            relay.before[i].sa_handler = SIG_IGN;
        sigaction(relayed[i], &relay.before[i], NULL);
    }
    relay.pid = 0;
}
