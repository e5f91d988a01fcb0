#include "cli/signals.h"

#include <poll.h>
#include <signal.h>

#include "base/units.h"

static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
static volatile sig_atomic_t got_interrupt, got_end, seen;

static void note_signal(int number)
{
    if (number == SIGPIPE || number == SIGXFSZ)
        return;
    if (number == SIGINT)
        got_interrupt = true;
    else
        got_end = true;
    seen += number != SIGHUP;
}

void signals_catch(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;

    for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
        int number = caught_signals[i];

        /* nohup must keep working, but a shell ignores SIGINT for every job in the background. */
        sigaction(number, NULL, &before);
        if (before.sa_handler != SIG_IGN || number == SIGINT)
            sigaction(number, &action, NULL);
    }
    /* Were it ignored, the statuses of our children would be lost. */
    signal(SIGCHLD, SIG_DFL);
}

static void set_flags(int flags)
{
    struct sigaction action;

    for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
        sigaction(caught_signals[i], NULL, &action);
        action.sa_flags = flags;
        if (action.sa_handler == note_signal)
            sigaction(caught_signals[i], &action, NULL);
    }
}

bool interrupt_calls(void)
{
    set_flags(0);
    return true;
}

void restart_calls(bool *guard __attribute__((unused)))
{
    set_flags(SA_RESTART);
}

bool interrupted(void)
{
    return got_interrupt || got_end;
}

bool told_to_end(void)
{
    return got_end;
}

void clear_interrupt(void)
{
    got_interrupt = false;
}

void clear_all_interrupts(void)
{
    got_interrupt = got_end = false;
}

int signals_seen(void)
{
    return seen;
}

bool await_event(int news, int input, uint64_t deadline_ns)
{
    struct pollfd watched[] = {{.fd = input, .events = POLLIN}, {.fd = news, .events = POLLIN}};
    uint64_t now = monotonic_ns();
    struct timespec timeout = timespec_of(deadline_ns > now ? deadline_ns - now : 0);
    sigset_t blocked, before;

    /* A signal between the test and the sleep must still end the sleep. */
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++)
        sigaddset(&blocked, caught_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (!interrupted())
        ppoll(watched, ARRAY_SIZE(watched), deadline_ns == NO_DEADLINE ? NULL : &timeout, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return watched[0].revents != 0;
}

bool await_condition(bool (*is_done)(void *context), void *context, int news, uint64_t deadline_ns)
{
    while (!is_done(context)) {
        if (interrupted() || monotonic_ns() >= deadline_ns)
            return false;
        await_event(news, -1, deadline_ns);
    }
    return true;
}

uint64_t deadline_after(uint64_t ns)
{
    uint64_t deadline;

    return __builtin_add_overflow(monotonic_ns(), ns, &deadline) ? NO_DEADLINE : deadline;
}
