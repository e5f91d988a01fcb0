#include "shell/target.h"

#include "cli/messages.h"
#include "cli/signals.h"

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
           (waiter->awaited != AWAIT_TIME && state.target == TARGET_EXITED);
}

bool target_await(struct capture *capture, enum awaited awaited, uint64_t deadline_ns,
                  FILE *messages)
{
    return await_condition(has_happened, &(struct waiter){capture, awaited, messages},
                           capture_news_fd(capture), deadline_ns);
}

void target_release(struct capture *capture, FILE *messages)
{
    print_notices(capture, messages);
    capture_discard(capture);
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
