#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "preload/recorder.h"
#include "source/diagnosis.h"

enum {
    /* A fork that has not been followed by a greeting after this long has failed. */
    FORK_PATIENCE_NS = NS_PER_SECOND
};

struct member *member_find(const struct recorder *recorder, pid_t pid)
{
    const uint64_t *entry = map_find(&recorder->by_pid, pid);

    return entry ? (struct member *)*entry : NULL;
}

static struct member *find_by_channel(const struct recorder *recorder, uint32_t id)
{
    vec_each (member, &recorder->members)
        if ((*member)->reader && (*member)->arrival.settings.id == id)
            return *member;
    return NULL;
}

static void open_space(struct recorder *recorder, struct member *member, enum space_origin origin)
{
    struct account *account = recording_account(recorder);

    member->space = account ? account_new_space(account) : 0;
    if (member->space)
        spaces_open(&account->spaces, member->space, member->pid, origin, kernel_now());
}

struct member *member_add(struct recorder *recorder, struct process *process,
                          enum space_origin origin)
{
    struct member *member = xcalloc(1, sizeof(*member)), *old = member_find(recorder, process->pid);

    if (old)
        member_begin_to_end(recorder, old, -1);
    *member = (struct member){process->pid, process->image, .arrival = NO_ARRIVAL};
    vec_push(&recorder->members, member);
    *map_insert(&recorder->by_pid, member->pid, NULL) = (uintptr_t)member;
    open_space(recorder, member, origin);
    return member;
}

struct member *member_add_past(struct recorder *recorder, struct process *process)
{
    struct member *member = xcalloc(1, sizeof(*member));
    uint32_t present = process->space;

    *member = (struct member){process->pid, process->image, .is_ending = true, .wait_status = -1,
                              .arrival = NO_ARRIVAL};
    vec_push(&recorder->members, member);
    open_space(recorder, member, SPACE_EXECUTED);
    process->space = present;
    return member;
}

static void ask_bpf(struct recorder *recorder, struct member *member)
{
    if (!member->needs_bpf || !recording_account(recorder) || member->has_lost_for_bpf ||
        relay_member(recorder, member))
        return;
    member->has_lost_for_bpf = true;
    recorder_lose(recorder, LOSS_UNSEEN, 1);
    notices_say_once(recorder->context.notices, "warning: %s", member->needs_bpf);
}

void member_need_bpf(struct recorder *recorder, struct member *member, char *reason)
{
    free(member->needs_bpf);
    member->needs_bpf = reason;
    ask_bpf(recorder, member);
}

static void report_blind_spot(struct recorder *recorder, const struct member *member)
{
    if (!member->blind_spot || !recording_account(recorder))
        return;
    recorder_lose(recorder, LOSS_UNSEEN, 1);
    notices_say_once(recorder->context.notices, "warning: %s", member->blind_spot);
}

void member_set_blind_spot(struct recorder *recorder, struct member *member, char *reason)
{
    if (member->blind_spot) {
        free(reason);
        return;
    }
    member->blind_spot = reason;
    report_blind_spot(recorder, member);
}

void member_report_uncounted(struct recorder *recorder, struct member *member)
{
    struct binary_cache *binaries = recorder->context.tracker->binaries;

    if (!recording_account(recorder))
        return;
    vec_each (mapping, &member->image->mappings) {
        const char *line =
            mapping->binary ? binary_sites(binaries, mapping->binary)->uncounted : NULL;

        if (!line)
            continue;
        notices_say_once(recorder->context.notices, "warning: %s", line);
        if (!TAKE_LEAVING(member->has_lost_uncounted, true))
            recorder_lose(recorder, LOSS_UNPROBED, 1);
    }
}

void members_open_window(struct recorder *recorder)
{
    vec_each (process, &recorder->context.tracker->processes) {
        struct member *member = member_find(recorder, process->pid);

        if (!member && recorder->command && !process->is_stub && !process->is_root) {
            member_need_bpf(
                recorder, member_add(recorder, process, SPACE_FOUND),
                xasprintf("%s is not recorded: it runs without the library", process->image->name));
        } else if (!member && (!recorder->command || process->is_root)) {
            member_add(recorder, process, SPACE_FOUND);
        } else if (member) {
            member->has_lost_for_bpf = member->has_lost_uncounted = false;
            open_space(recorder, member, SPACE_FOUND);
            report_blind_spot(recorder, member);
            member_report_uncounted(recorder, member);
            ask_bpf(recorder, member);
            calls_forget_slots(member, false);
            if (member->reader)
                merger_forget_stacks(member->reader);
        }
    }
}

struct process *members_find_process(struct recorder *recorder, const struct arrival *arrival)
{
    struct tracker *tracker = recorder->context.tracker;
    const struct member *parent = find_by_channel(recorder, arrival->greeting.parent);
    struct process *process = tracker_find(tracker, arrival->pid);
    struct change fork = {CHANGE_FORK, kernel_now(), arrival->pid,
                          .parent = parent ? parent->pid : 0};

    if (process)
        return process;
    if (parent && !parent->is_ending)
        process = tracker_apply(tracker, &fork);
    process = process ?: tracker_add_unread(tracker, arrival->pid, fork.time);
    /* Until it joins, it may be a vfork child, whose memory is its parent's. */
    process->is_stub = true;
    /* It lives, and we have no descriptor left to watch it with. */
    if (process->pidfd < 0 && kill(process->pid, 0) == 0)
        recorder_lose(recorder, LOSS_PROCESSES, 1);
    return process;
}

static struct member *add_for_greeting(struct recorder *recorder, const struct arrival *arrival)
{
    struct process *process = members_find_process(recorder, arrival);
    struct member *member = member_find(recorder, arrival->pid);

    if (arrival->greeting.kind == GREETING_START) {
        AUTO_FREE char *name = proc_text(arrival->pid, "comm");

        programs_note_start(recorder, arrival);
        recorder->context.started(arrival->pid, recorder->context.capture);
        tracker_apply(
            recorder->context.tracker,
            &(struct change){CHANGE_EXEC, kernel_now(), arrival->pid, .text = name ?: ""});
        return member_add(recorder, process, SPACE_EXECUTED);
    }
    process->is_stub = false;
    return member && !member->reader ? member : member_add(recorder, process, SPACE_FORKED);
}

void member_join(struct recorder *recorder, struct arrival *arrival)
{
    struct member *parent = find_by_channel(recorder, arrival->greeting.parent);
    struct member *member = add_for_greeting(recorder, arrival);

    member->arrival = TAKE_LEAVING(*arrival, NO_ARRIVAL);
    member->rules =
        (struct shared_rules){member->arrival.channel, .settings = member->arrival.settings};
    member->reader =
        merger_add(&recorder->merger, member->arrival.channel, &member->arrival.settings, member);
    if (!parent)
        return;
    parent->forks_answered++;
    if (parent->blind_spot)
        member_set_blind_spot(recorder, member, xstrdup(parent->blind_spot));
    if (parent->needs_bpf)
        member_need_bpf(recorder, member, xstrdup(parent->needs_bpf));
}

void member_begin_to_end(struct recorder *recorder, struct member *member, int wait_status)
{
    if (TAKE_LEAVING(member->is_ending, true))
        return;
    member->wait_status = wait_status;
    map_remove(&recorder->by_pid, member->pid);
    if (member->reader)
        member->reader->is_ending = true;
    else if (!member->is_relayed)
        member_end(recorder, member, recorder->merger.time);
}

void member_end(struct recorder *recorder, struct member *member, uint64_t time)
{
    relay_finish_member(recorder, member);
    /* Only a parent is told how a process ended. But one that exits says so first. */
    if (member->wait_status != -1 && member->pid != recorder->command)
        member->wait_status = member->said_goodbye || !member->reader ? 0 : UNKNOWN_SIGNAL;
    if (member->space && recording_account(recorder))
        account_end_space(recorder->account, member->space, member->wait_status, time);
    member->space = 0;
}

void members_notice_exits(struct recorder *recorder)
{
    vec_each (process, &recorder->context.tracker->processes) {
        struct member *member = process->exiting ? member_find(recorder, process->pid) : NULL;

        if (member)
            member_begin_to_end(recorder, member, process->wait_status);
    }
}

static void count_problems(struct recorder *recorder, struct member *member)
{
    const struct channel *channel = member->arrival.channel;
    uint32_t added[PROBLEM_COUNT], forks = atomic_load(&channel->forks);

    for (int i = 0; i < PROBLEM_COUNT; i++) {
        added[i] = atomic_load(&channel->problems[i]) - member->problems[i];
        member->problems[i] += added[i];
    }
    if (forks != member->forks)
        member->last_fork = kernel_now();
    member->forks = forks;
    member->forks_answered += added[PROBLEM_CHILD_CUT_OFF];
    /* It leaves only once, so any other count is a stray write. */
    if (added[PROBLEM_SILENCED] == 1 && !member->reader->is_damaged) {
        member->said_goodbye = true;
        member_set_blind_spot(
            recorder, member,
            xasprintf("%s has forbidden what the library does, by seccomp or PR_SET_TSC, and "
                      "is not recorded from then on; use --source bpf",
                      member->image->name));
    }
    if (!recording_account(recorder) || member->reader->is_damaged)
        return;
    if (added[PROBLEM_CHILD_UNWANTED] &&
        diagnose_left_out(recorder->context.tracker, recorder->context.notices, member->image))
        recorder_lose(recorder, LOSS_CHILDREN, added[PROBLEM_CHILD_UNWANTED]);
    if (added[PROBLEM_CHILD_CUT_OFF]) {
        recorder_lose(recorder, LOSS_UNSEEN, added[PROBLEM_CHILD_CUT_OFF]);
        notices_say_once(recorder->context.notices,
                         "warning: a child of %s could not reach memscope, as from a sandbox or "
                         "while memscope was stopped",
                         member->image->name);
    }
    recorder_lose(recorder, LOSS_PYTHON, added[PROBLEM_PYTHON]);
    /* A new state makes the library try again. */
    if (added[PROBLEM_DROPPED] || added[PROBLEM_CHILD_CUT_OFF])
        host_want(recorder->host, recorder->host->wanted);
    if (added[PROBLEM_DROPPED])
        recorder_lose(recorder, LOSS_GIVEN_UP, 1);
}

/* If the parent's exit were the last, the window would close with no word of such a child. */
bool members_await_a_child(struct recorder *recorder)
{
    vec_each (process, &recorder->context.tracker->processes) {
        struct member *member = process->exiting ? member_find(recorder, process->pid) : NULL;

        if (!member || !member->reader || member->reader->is_damaged ||
            !member->arrival.settings.wants_children)
            continue;
        count_problems(recorder, member);
        if ((int32_t)(member->forks - member->forks_answered) > 0 &&
            kernel_now() - member->last_fork < FORK_PATIENCE_NS)
            return true;
    }
    return false;
}

static void read_outcome(struct recorder *recorder, struct member *member)
{
    uint8_t outcome;
    ssize_t size = recv(member->arrival.socket, &outcome, sizeof(outcome), MSG_DONTWAIT);

    /* A socket that was closed with our welcome unread fails once, before its last message. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(member->arrival.socket, &outcome, sizeof(outcome), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    member->has_joined = size > 0 && outcome == OUTCOME_JOINED;
    if (size > 0 && !member->has_joined)
        member_set_blind_spot(
            recorder, member,
            xasprintf("the library in %s could not join: memscope was stopped, or the process has "
                      "no descriptors or address space left",
                      member->image->name));
    if (!member->has_joined || !member->arrival.settings.holds)
        close_pointer(&member->arrival.socket);
}

static void destroy(struct recorder *recorder, struct member *member)
{
    if (member->reader)
        merger_remove(&recorder->merger, member->reader);
    calls_forget_threads(member);
    shared_rules_deinit(&member->rules);
    arrival_deinit(&member->arrival);
    free(member->blind_spot);
    free(member->needs_bpf);
    free(member);
}

void members_tidy(struct recorder *recorder)
{
    size_t kept = 0;

    /* By index, since this may add members. BPF has said nothing of how these ended. */
    for (size_t i = 0; i < recorder->members.count; i++)
        if (recorder->members.items[i]->is_ending && !recorder->members.items[i]->reader)
            member_end(recorder, recorder->members.items[i], recorder->merger.time);
    vec_each (each, &recorder->members) {
        struct member *member = *each;

        if (member->arrival.socket >= 0 && !member->has_joined)
            read_outcome(recorder, member);
        if (member->reader)
            count_problems(recorder, member);
        if (member->is_ending && (!member->reader || member->reader->has_ended))
            destroy(recorder, member);
        else
            recorder->members.items[kept++] = member;
    }
    recorder->members.count = kept;
}

void members_drop_all(struct recorder *recorder)
{
    vec_each (member, &recorder->members)
        destroy(recorder, *member);
    vec_deinit(&recorder->members);
    map_deinit(&recorder->by_pid);
}
