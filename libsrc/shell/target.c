#include "shell/target.h"

#include <poll.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/signals.h"

enum {
    SHUTDOWN_SECONDS = 90 /* as systemd gives a service */
};

int add_pid(const struct option_spec *spec, const char *text, void *field, struct error *err)
{
    struct option_spec number = {.size = sizeof(pid_t), .min = spec->min, .max = INT32_MAX};
    struct target *target = field;
    pid_t pid;

    if (set_integer(&number, text, &pid, err)) {
        if (spec->letter && strchr(text, ' '))
            error_prefix(err, "give it once for each pid");
        return -1;
    }
    vec_each (known, &target->pids)
        if (*known == pid)
            return 0;
    if (pid != -1)
        vec_push(&target->pids, pid);
    return 0;
}

int target_acquire(struct capture *capture, const struct target *target, bool own_session,
                   struct error *err)
{
    if (target->argv)
        return capture_launch(capture, target->argv, own_session, err);
    vec_each (pid, &target->pids)
        if (capture_attach(capture, *pid, err))
            return -1;
    return 0;
}

void print_notices(struct capture *capture, FILE *out)
{
    for (char *notice; (notice = capture_next_notice(capture)); free(notice))
        say(out, "%s", notice);
}

struct waiter {
    struct capture *capture;
    enum awaited awaited;
    FILE *messages;
};

static bool has_happened(void *context)
{
    const struct waiter *waiter = context;

    print_notices(waiter->capture, waiter->messages);
    struct capture_state state = capture_state(waiter->capture);

    return (waiter->awaited == AWAIT_WINDOW && state.window == WINDOW_CLOSED) ||
           (waiter->awaited == AWAIT_COMMAND && state.ended.how != ENDED_UNKNOWN) ||
           (waiter->awaited != AWAIT_TIME && state.target == TARGET_EXITED);
}

bool target_await(struct capture *capture, enum awaited awaited, uint64_t deadline_ns,
                  FILE *messages)
{
    return await_condition(has_happened, &(struct waiter){capture, awaited, messages},
                           capture_news_fd(capture), deadline_ns);
}

static bool command_is_gone(void *capture)
{
    return poll(&(struct pollfd){.fd = capture_command_fd(capture), .events = POLLIN}, 1, 0) > 0;
}

static void let_shut_down(struct capture *capture, pid_t pid, FILE *messages)
{
    uint64_t deadline = deadline_after(SHUTDOWN_SECONDS * NS_PER_SECOND);
    /* An interrupt that brought us here counts as the first. */
    int second_interrupt = signals_seen() + (interrupted() ? 1 : 2);

    clear_all_interrupts();
    capture_terminate(capture);
    say(messages,
        "sent SIGTERM to pid %d; waiting up to %d s for it to exit (a second Ctrl+C kills it)", pid,
        SHUTDOWN_SECONDS);
    while (!await_condition(command_is_gone, capture, capture_command_fd(capture), deadline)) {
        clear_all_interrupts();
        if (signals_seen() >= second_interrupt || monotonic_ns() >= deadline) {
            say(messages, "pid %d has not exited, so it is killed (SIGKILL)", pid);
            return;
        }
    }
}

void target_release(struct capture *capture, FILE *messages)
{
    struct capture_state state = capture_state(capture);

    print_notices(capture, messages);
    capture_discard(capture);
    if (state.launched && state.target == TARGET_RUNNING && !command_is_gone(capture))
        let_shut_down(capture, state.pid, messages);
    capture_detach(capture, true);
    capture_destroy(capture);
}

int window_close(struct capture *capture, const char *at, struct error *err)
{
    if (capture_state(capture).window != WINDOW_CLOSED && capture_stop(capture, at, err) &&
        capture_state(capture).window != WINDOW_CLOSED)
        return -1;
    return 0;
}
