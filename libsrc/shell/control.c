/* The commands that steer the target and the window. */
#include <sys/wait.h>

#include "base/units.h"
#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/subshell.h"
#include "shell/handlers.h"

static const char no_target[] = "there is no target; 'attach' to a process or 'launch' one";

static int check_no_open_window(const struct session *session, struct error *err)
{
    if (window_is_open(capture_state(session->capture).window))
        return fail(err, "window '%s' is open; 'stop' it first", session->window->name);
    return 0;
}

static int let_go(struct session *session, struct error *err)
{
    struct capture *capture = session->capture;

    if (session->window && window_close(capture, NULL, err))
        return -1;
    if (session_retire_window(session, err))
        return -1;
    if (capture_state(capture).target == TARGET_HELD && capture_run(capture, err))
        return -1;
    capture_detach(capture, false);
    return 0;
}

enum status run_attach_or_launch(struct session *session, const struct call *call,
                                 struct error *err)
{
    if (check_no_open_window(session, err))
        return STATUS_FAILED;
    struct capture_state state = capture_state(session->capture);
    bool alive = state.target == TARGET_HELD || state.target == TARGET_RUNNING;

    if (alive && (state.launched || call->target.argv))
        return refuse(err, "pid %d is the target; 'detach' first", state.pid);
    if (state.target == TARGET_EXITED ? let_go(session, err) : session_retire_window(session, err))
        return STATUS_FAILED;
    if (target_acquire(session->capture, &call->target, session->interactive, err))
        return STATUS_FAILED;
    if (call->target.argv)
        session_tell(session, "Pid %d is held. 'start' opens a window, and 'run' releases it.",
                     capture_state(session->capture).pid);
    else
        session_tell(session, "Attached. 'start' opens a window.");
    return STATUS_DONE;
}

enum status run_detach(struct session *session, const struct call *call UNUSED, struct error *err)
{
    if (capture_state(session->capture).target == TARGET_NONE)
        return refuse(err, "there is no target to detach from");
    return status_of(let_go(session, err));
}

enum status run_run(struct session *session, const struct call *call UNUSED, struct error *err)
{
    struct capture_state state = capture_state(session->capture);

    if (state.target == TARGET_HELD)
        return status_of(capture_run(session->capture, err));
    if (state.target == TARGET_NONE && !session->options->kernel_kinds)
        return refuse(err, "%s", no_target);
    if (state.target == TARGET_EXITED && state.launched)
        return refuse(err, "the target has exited; 'launch' it again");
    session_tell(session, "Nothing is held: the target is not waiting for 'run'.");
    return STATUS_DONE;
}

static int check_can_start(const struct session *session, struct error *err)
{
    if (check_no_open_window(session, err))
        return -1;
    struct capture_state state = capture_state(session->capture);

    if (state.target == TARGET_EXITED)
        return fail(err, "the target has exited; 'attach' to a process or 'launch' one");
    if (state.target == TARGET_NONE && !session->options->kernel_kinds)
        return fail(err, "%s", no_target);
    return 0;
}

enum status run_start(struct session *session, const struct call *call, struct error *err)
{
    if (check_can_start(session, err) || session_retire_window(session, err))
        return STATUS_FAILED;
    struct busy *busy = busy_begin(session->messages, "placing the probes");
    int failed = capture_start(session->capture, call->function, call->pointers, err);

    busy_end(&busy);
    if (failed)
        return STATUS_FAILED;
    AUTO_FREE char *numbered = xasprintf("window%u", ++session->windows_started);
    struct entry *window = session_add(session, ENTRY_WINDOW, call->name ?: numbered, NULL);

    session->current = session->window = window;
    session->end_was_seen = false;
    if (session->options->verbose)
        capture_print_status(session->capture, session->messages);
    if (call->function) {
        window->awaited = xstrdup(call->function);
        session_tell(session, "Window '%s' opens when the target enters %s.", window->name,
                     call->function);
    } else {
        session_tell(session, "Window '%s' is recording.", window->name);
    }
    return STATUS_DONE;
}

/* A window may close by itself at any moment, and a script must not fail by that race. */
static int check_window(const struct session *session, struct error *err)
{
    if (!session->window)
        return fail(err, "no window is open; 'start' one");
    if (session->end_was_seen && capture_state(session->capture).target != TARGET_EXITED)
        return fail(err, "window '%s' is closed; 'start' another", session->window->name);
    return 0;
}

static bool is_closed(const struct session *session)
{
    return capture_state(session->capture).window == WINDOW_CLOSED;
}

enum status run_settle(struct session *session, const struct call *call, struct error *err)
{
    if (check_window(session, err))
        return STATUS_FAILED;
    if (!is_closed(session) && capture_settle(session->capture, call->function, err) &&
        !is_closed(session))
        return STATUS_FAILED;
    if (!call->function && !is_closed(session))
        session_tell(session, "Window '%s' now records only frees.", session->window->name);
    return STATUS_DONE;
}

enum status run_stop(struct session *session, const struct call *call, struct error *err)
{
    if ((!session->window || call->function) && check_window(session, err))
        return STATUS_FAILED;
    struct busy *busy = session->options->scan ? busy_begin(session->messages, "scanning") : NULL;
    int failed = window_close(session->capture, call->function, err);

    busy_end(&busy);
    if (failed)
        return STATUS_FAILED;
    session->end_was_seen |= !call->function;
    const char *name = session->window->name;

    if (call->function && !is_closed(session))
        session_tell(session, "Window '%s' closes when the target enters %s.", name,
                     call->function);
    else if (session->current == session->window)
        session_tell(session, "Window '%s' is closed. 'report' shows it.", name);
    else
        session_tell(session, "Window '%s' is closed. 'use %s' makes it current.", name, name);
    return STATUS_DONE;
}

enum status run_mark(struct session *session, const struct call *call, struct error *err)
{
    if (check_window(session, err))
        return STATUS_FAILED;
    struct profile *profile = session_snapshot(session, call->name, true, err);

    if (!profile)
        return STATUS_FAILED;
    vec_push(&session->marks, {xstrdup(call->name), profile->duration_ns});
    session->window->is_final = false;
    session_add(session, ENTRY_MARK, call->name, profile);
    return STATUS_DONE;
}

enum status run_scan(struct session *session, const struct call *call, struct error *err)
{
    struct busy *busy = busy_begin(session->messages, "scanning");
    struct snapshot_request request = {
        .source = true, .blocks = true, .progress = busy_progress(busy)};
    struct profile *profile = capture_scan(session->capture, &request, err);

    busy_end(&busy);
    if (!profile)
        return STATUS_FAILED;
    AUTO_FREE char *numbered = xasprintf("scan%u", ++session->scans_taken);

    profile->name = profile_intern(profile, call->name ?: numbered);
    session->current = session_add(session, ENTRY_SCAN, call->name ?: numbered, profile);
    if (session->window && is_closed(session) && !profile->duration_ns)
        say(session->messages,
            "window '%s' is closed, so its blocks are [untraced] here; 'scan' "
            "before 'stop' to have their stacks",
            session->window->name);
    if (!session->at_prompt)
        return STATUS_DONE;
    return run_report(session, &(struct call){.view.view = REPORT_OVERVIEW}, err);
}

static enum status pass_time(struct session *session, enum awaited awaited, uint64_t ns,
                             struct error *err)
{
    if (target_await(session->capture, awaited, deadline_after(ns), session->messages))
        session->end_was_seen |= awaited == AWAIT_WINDOW;
    else if (interrupted())
        return refuse(err, "interrupted");
    return STATUS_DONE;
}

static enum status await_success(struct session *session, uint64_t ns, struct error *err)
{
    struct capture_state state = capture_state(session->capture);

    if (state.target == TARGET_NONE || !state.launched)
        return refuse(err, "only a launched program's status is known; leave out --success");
    if (pass_time(session, AWAIT_EXIT, ns, err))
        return STATUS_FAILED;
    state = capture_state(session->capture);
    if (state.target != TARGET_EXITED)
        return refuse(err, "the target did not succeed: it has not exited in time");
    session->end_was_seen = true;
    if (state.ended.how == ENDED_BY_SIGNAL)
        return refuse(err, "the target did not succeed: it was ended by signal %d%s",
                      state.ended.number, state.ended.out_of_memory ? ", out of memory" : "");
    if (state.ended.number)
        return refuse(err, "the target did not succeed: it exited with status %d",
                      state.ended.number);
    return STATUS_DONE;
}

enum status run_wait(struct session *session, const struct call *call, struct error *err)
{
    enum target_state target = capture_state(session->capture).target;
    /* A window that `stop --at` closed just before this command is still the thing awaited. */
    bool for_window = session->window && !session->end_was_seen;

    if (target == TARGET_HELD && call->duration_ns == NO_DEADLINE)
        return refuse(err, "the target is held, so this would wait for ever; 'run' it first");
    if (call->success)
        return await_success(session, call->duration_ns, err);
    if (target == TARGET_NONE && !for_window)
        return refuse(err, "there is no target and no open window to wait for");
    return pass_time(session, for_window ? AWAIT_WINDOW : AWAIT_EXIT, call->duration_ns, err);
}

enum status run_sleep(struct session *session, const struct call *call, struct error *err)
{
    return pass_time(session, AWAIT_TIME, call->duration_ns, err);
}

enum status run_shell(struct session *session UNUSED, const struct call *call, struct error *err)
{
    int status = subshell_run(call->raw, NULL, 0, err);

    if (status <= 0)
        return status_of(status);
    if (interrupted())
        return refuse(err, "interrupted");
    if (WIFSIGNALED(status))
        return refuse(err, "'%.200s' was ended by signal %d", call->raw, WTERMSIG(status));
    return refuse(err, "'%.200s' exited with status %d", call->raw, WEXITSTATUS(status));
}

enum status run_status(struct session *session, const struct call *call UNUSED,
                       struct error *err UNUSED)
{
    capture_print_status(session->capture, session->out);
    return STATUS_DONE;
}

enum status run_quit(struct session *session, const struct call *call UNUSED,
                     struct error *err UNUSED)
{
    session->quitting = true;
    return STATUS_DONE;
}
