/*
 * The library announces each program before it runs it. Either that program greets us in its turn,
 * or it is a loss. One that is killed while it is being loaded has missed nothing, but we learn how
 * a process has ended only if it is the launched command.
 */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "preload/recorder.h"

#define LOADING_PATIENCE_NS (30 * NS_PER_SECOND)

static char *name_of(int place)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", place);
    char path[PATH_MAX] = "";

    return xstrdup(readlink(link, path, sizeof(path) - 1) > 0 ? base_name(path) : "a program");
}

static enum outlook look_at(struct awaited_program *program, const struct process *caller)
{
    struct runner runner = {proc_status(caller->pid, "Uid"), proc_status(caller->pid, "Gid"),
                            caller->image->root_fd};
    enum outlook outlook = outlook_of_file(&program->arrival.program, &runner);

    program->name = name_of(program->arrival.program);
    return outlook > OUTLOOK_PRIVILEGED || program->arrival.greeting.keeps_library
               ? outlook
               : OUTLOOK_UNINVITED;
}

void programs_announce(struct recorder *recorder, struct arrival *arrival)
{
    const struct process *caller = members_find_process(recorder, arrival);
    const struct member *member = member_find(recorder, arrival->pid);
    struct awaited_program program = {TAKE_LEAVING(*arrival, NO_ARRIVAL),
                                      .announced = kernel_now()};
    bool replaces_caller = program.arrival.greeting.kind == GREETING_EXEC;

    program.outlook = look_at(&program, caller);
    if (program.outlook > OUTLOOK_UNKNOWN)
        program.is_relayed = relay_program(recorder, &program);
    close_pointer(&program.arrival.program);
    if (replaces_caller) {
        program.pid = caller->pid;
        program.inner_pid = program.arrival.greeting.pid;
    }
    if (replaces_caller && member)
        measure_member(recorder, member);

    uint8_t verdict = program.outlook == OUTLOOK_FOREIGN ? VERDICT_GO_WITHOUT_LIBRARY : VERDICT_GO;

    send(program.arrival.socket, &verdict, sizeof(verdict), MSG_NOSIGNAL | MSG_DONTWAIT);
    vec_push(&recorder->awaited, program);
}

static void drop(struct recorder *recorder, struct awaited_program *program)
{
    arrival_deinit(&program->arrival);
    free(program->name);
    *program = recorder->awaited.items[--recorder->awaited.count];
}

void programs_note_start(struct recorder *recorder, const struct arrival *arrival)
{
    for (size_t i = recorder->awaited.count; i--;)
        if (recorder->awaited.items[i].pid == arrival->pid)
            drop(recorder, &recorder->awaited.items[i]);
    if (recorder->awaited.count)
        *map_insert(&recorder->started, arrival->greeting.pid, NULL) = kernel_now();
}

/* A process that we know of becomes a member all the same, so that its exit is noticed. */
static void give_up_on(struct recorder *recorder, const struct awaited_program *program)
{
    struct tracker *tracker = recorder->context.tracker;
    char *reason =
        xasprintf("%s is not recorded: it %s", program->name, outlook_reason(program->outlook));
    struct process *process =
        program->pid ? tracker_apply(tracker, &(struct change){CHANGE_EXEC, kernel_now(),
                                                               program->pid, .text = program->name})
                     : NULL;

    if (process) {
        struct member *member = member_add(recorder, process, SPACE_EXECUTED);

        /* It has run by now, so BPF could only take it on in a later window. */
        member->needs_bpf = xstrdup(reason);
        member->has_lost_for_bpf = true;
    }
    recorder_lose(recorder, LOSS_UNSEEN, 1);
    if (recording_account(recorder))
        notices_say_once(recorder->context.notices, "warning: %s", reason);
    free(reason);
}

/* A child's pid is ours too, unless its parent is in a pid namespace of its own. */
static void adopt_spawned(struct recorder *recorder, struct awaited_program *program, int32_t child)
{
    struct tracker *tracker = recorder->context.tracker;

    program->inner_pid = child;
    if (program->arrival.pid != program->arrival.greeting.pid || tracker_find(tracker, child) ||
        proc_status(child, "PPid") != program->arrival.pid)
        return;
    program->pid = child;
    tracker_add_unread(tracker, child, kernel_now())->is_stub = true;
}

static bool has_started(const struct recorder *recorder, const struct awaited_program *program,
                        int32_t inner_pid)
{
    const uint64_t *started = map_find(&recorder->started, inner_pid);

    return started && *started >= program->announced;
}

/* Reads how the call went. False if it has run no program that is still to greet us. */
static bool read_result(struct recorder *recorder, struct awaited_program *program)
{
    enum greeting_kind kind = program->arrival.greeting.kind;
    spawn_result result = 0;
    ssize_t size = recv(program->arrival.socket, &result, sizeof(result), MSG_DONTWAIT);
    struct member *replaced = member_find(recorder, program->pid);

    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return true;
    close_pointer(&program->arrival.socket);
    if (kind == GREETING_SHELL)
        return program->outlook != OUTLOOK_SEEN;
    if (result < 0 || (kind == GREETING_SPAWN && has_started(recorder, program, result)))
        return false;
    if (kind == GREETING_SPAWN && result)
        adopt_spawned(recorder, program, result);
    if (replaced && replaced->reader)
        member_begin_to_end(recorder, replaced, -1);
    return true;
}

/* A spawned child may have come and gone before we could watch it. */
static bool is_gone(const struct awaited_program *program, const struct process *process)
{
    if (program->pid)
        return !process || process->exiting;
    return program->inner_pid > 0 && program->arrival.pid == program->arrival.greeting.pid &&
           kill(program->inner_pid, 0) && errno == ESRCH;
}

/* False once there is no more to learn of it. */
static bool update(struct recorder *recorder, struct awaited_program *program, bool is_due)
{
    if (program->arrival.socket >= 0 && !read_result(recorder, program))
        return false;
    if (program->arrival.socket >= 0)
        return true;
    if (!program->pid && has_started(recorder, program, program->inner_pid))
        return false;

    const struct process *process = tracker_find(recorder->context.tracker, program->pid);
    bool has_exited = is_gone(program, process);
    bool is_late = kernel_now() - program->announced > LOADING_PATIENCE_NS;

    if (program->is_relayed) {
        if (process && !member_find(recorder, program->pid))
            tracker_apply(
                recorder->context.tracker,
                &(struct change){CHANGE_EXEC, kernel_now(), program->pid, .text = program->name});
        return false;
    }
    if (program->outlook == OUTLOOK_SEEN && has_exited && process &&
        program->pid == recorder->command && WIFSIGNALED(process->wait_status)) {
        /* So that the exit is in the account. */
        member_add(recorder, (struct process *)process, SPACE_EXECUTED);
        return false;
    }
    /* Its greeting may be among the arrivals. */
    if (!is_late && program->outlook == OUTLOOK_SEEN &&
        (!has_exited || host_has_arrivals(recorder->host)))
        return true;
    if (!is_late && program->outlook <= OUTLOOK_PRIVILEGED && !is_due && !has_exited &&
        program->inner_pid)
        return true;
    give_up_on(recorder, program);
    return false;
}

void programs_update(struct recorder *recorder, bool is_due)
{
    for (size_t i = recorder->awaited.count; i--;)
        if (!update(recorder, &recorder->awaited.items[i], is_due))
            drop(recorder, &recorder->awaited.items[i]);
    if (!recorder->awaited.count)
        map_deinit(&recorder->started);
}

void programs_drop_all(struct recorder *recorder)
{
    while (recorder->awaited.count)
        drop(recorder, recorder->awaited.items);
    vec_deinit(&recorder->awaited);
    map_deinit(&recorder->started);
}
