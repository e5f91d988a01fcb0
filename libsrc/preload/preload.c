#include "preload/preload.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "preload/recorder.h"
#include "source/diagnosis.h"

enum {
    DRAIN_PERIOD_MS = 50,
    FEWEST_DESCRIPTORS = 64,
    EVENT_BATCH = 64,
    MOST_ATTEMPTS = 8,
    CHILD_PAUSE_US = 200,
    /* A command waits for as long as memscope shows life. A service has better things to do. */
    COMMAND_SILENT_NAPS = 2000 / NAP_MS,
    SERVICE_SILENT_NAPS = 500 / NAP_MS,
    SERVICE_MOST_NAPS = 3000 / NAP_MS,
};

static struct source *create(const struct source_context *context, struct error *err)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));

    (void)err;
    recorder->source.ops = &preload_source_ops;
    recorder->context = *context;
    return &recorder->source;
}

static int begin_session(struct recorder *recorder, bool is_launch, struct error *err)
{
    const struct capture_options *options = recorder->context.options;
    struct settings settings = {
        .max_depth = options->max_depth,
        .period = options->sample_bytes,
        .silent_naps = is_launch ? COMMAND_SILENT_NAPS : SERVICE_SILENT_NAPS,
        .most_naps = is_launch ? UINT32_MAX : SERVICE_MOST_NAPS,
        .counts_cycles = cycle_counter_is_sound(),
        .wants_children = recorder->context.tracker->follow_children,
        .scans_at_exit = options->scan,
    };
    struct rlimit files;

    /* Each process and each file of code takes one or two, and a lack would cost names. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < FEWEST_DESCRIPTORS)
        return fail(err, "too few open files are allowed; raise ulimit -n to %d or more",
                    FEWEST_DESCRIPTORS);
    recorder->host = host_create(&settings, recorder->context.wake_fd, err);
    if (recorder->host)
        merger_init(&recorder->merger, settings.counts_cycles, calls_name_stack, recorder);
    return recorder->host ? 0 : -1;
}

static void stop_helpers(struct recorder *recorder)
{
    relay_close(recorder);
    helper_destroy(TAKE(recorder->triggers));
}

static void end_session(struct recorder *recorder)
{
    stop_helpers(recorder);
    if (!recorder->host)
        return;
    vec_each (caller, &recorder->doorbells)
        doorbell_leave(caller);
    vec_deinit(&recorder->doorbells);
    host_destroy(TAKE(recorder->host));
    programs_drop_all(recorder);
    members_drop_all(recorder);
    merger_deinit(&recorder->merger);
}

static void destroy(struct source *source)
{
    end_session((struct recorder *)source);
    free(source);
}

/* A launch. */

char *preload_invitation(struct source *source, struct error *err)
{
    struct recorder *recorder = (struct recorder *)source;
    char text[INVITATION_DIGITS + 1];

    if (begin_session(recorder, true, err))
        return NULL;
    write_invitation(text, &recorder->host->invitation);
    return xstrdup(text);
}

void preload_expect(struct source *source, pid_t pid)
{
    struct recorder *recorder = (struct recorder *)source;

    recorder->command = pid;
    host_admit(recorder->host, pid, true);
}

enum hold preload_hold(struct source *source, struct error *err)
{
    const struct recorder *recorder = (struct recorder *)source;
    const struct member *member = member_find(recorder, recorder->command);
    struct tracker *tracker = recorder->context.tracker;

    if (!member || (!member->has_joined && member->arrival.socket >= 0))
        return HOLD_AWAITED;
    if (member->has_joined &&
        preload_check_process(tracker, tracker_find(tracker, member->pid), true, err))
        return HOLD_UNFIT;
    if (!member->blind_spot || image_hides_children(tracker->binaries, member->image))
        return HOLD_READY;
    error_format(err, "%s", member->blind_spot);
    return member->has_joined ? HOLD_UNFIT : HOLD_MISSED;
}

static void release(struct source *source)
{
    struct recorder *recorder = (struct recorder *)source;
    struct member *member = member_find(recorder, recorder->command);

    if (member) {
        send(member->arrival.socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        close_pointer(&member->arrival.socket);
    }
}

/* Windows. */

static int invite(struct recorder *recorder, const struct process *process, struct error *err)
{
    struct doorbell_caller *caller = vec_grow(&recorder->doorbells, 1);

    /* Now, so that the service need not wait for them. */
    vec_each (mapping, &process->image->mappings)
        if (mapping->binary && !recorder->context.options->sample_bytes)
            binary_rules(mapping->binary);
    host_admit(recorder->host, process->pid, false);
    return doorbell_find(caller, process->pid, err) ||
                   host_listen_beside(recorder->host, process->pid, err) ||
                   doorbell_ring(caller, &recorder->host->invitation, err)
               ? -1
               : 0;
}

static int open_window(struct source *source, struct account *account, struct error *err)
{
    struct recorder *recorder = (struct recorder *)source;
    struct tracker *tracker = recorder->context.tracker;

    if (!recorder->host && begin_session(recorder, false, err))
        return -1;
    recorder->account = account;
    if (account->max_blocks == DEFAULT_MAX_ALLOCATIONS)
        account->max_blocks = LIMIT_MAX_ALLOCATIONS;
    members_open_window(recorder);
    account->losses[LOSS_CHILDREN] += diagnose_children(tracker, recorder->context.notices);
    vec_each (process, &tracker->processes)
        if (!recorder->command && invite(recorder, process, err) && proc_live_thread(process->pid))
            return -1;
    return 0;
}

static void take_arrivals(struct recorder *recorder)
{
    AUTO_VEC arrival_list arrivals = {0};

    recorder_lose(recorder, LOSS_PROCESSES, host_take_arrivals(recorder->host, &arrivals));
    vec_each (arrival, &arrivals) {
        if (arrival->channel)
            member_join(recorder, arrival);
        else
            programs_announce(recorder, arrival);
    }
}

static void check_doorbells(struct recorder *recorder)
{
    vec_each (caller, &recorder->doorbells) {
        struct member *member = member_find(recorder, caller->pid);

        if (member && doorbell_answer(caller) == ANSWER_FAILED)
            member_set_blind_spot(recorder, member,
                                  xasprintf("the library in pid %d (%s) cannot reach memscope: it "
                                            "has no descriptor left, or has a seccomp filter",
                                            member->pid, member->image->name));
    }
}

/*
 * Exits are noticed before the arrivals, so that the greeting of a process that has gone is among
 * them. They are noticed again once the time is fixed, so that whatever another process did because
 * of an exit comes after it.
 */
static void read_round(struct recorder *recorder, bool is_due)
{
    struct ring_event events[EVENT_BATCH];

    tracker_notice_exits(recorder->context.tracker);
    take_arrivals(recorder);
    while (members_await_a_child(recorder)) {
        usleep(CHILD_PAUSE_US);
        take_arrivals(recorder);
    }
    for (int attempts = 0;
         !attempts || (attempts < MOST_ATTEMPTS && host_has_arrivals(recorder->host)); attempts++) {
        take_arrivals(recorder);
        programs_update(recorder, is_due);
        merger_fix_time(&recorder->merger);
    }
    tracker_notice_exits(recorder->context.tracker);
    if (recorder->triggers)
        helper_drain(recorder->triggers, 0);
    if (recorder->relay)
        relay_fetch(recorder);
    members_notice_exits(recorder);
    merger_begin_round(&recorder->merger);
    for (size_t count; (count = merger_next(&recorder->merger, events, EVENT_BATCH));)
        calls_apply(recorder, events, count);
    calls_apply_bpf(recorder, recorder->merger.clock.latest.ns);
    members_tidy(recorder);
    check_doorbells(recorder);
    if (!host_check_control(recorder->host))
        recorder_lose(recorder, LOSS_GIVEN_UP, 1);
}

static enum wanted wanted_in(const struct recorder *recorder, enum phase phase)
{
    if (phase == PHASE_ARMED)
        return recorder->triggers ? WANT_ALL : WANT_NOTHING;
    return phase == PHASE_RECORDING ? WANT_ALL : phase == PHASE_SETTLED ? WANT_FREES : WANT_NOTHING;
}

/* After the account's phase has changed. */
static void follow_phase(struct recorder *recorder)
{
    enum phase phase = recorder->account->phase;

    if (recorder->host && recorder->host->wanted != wanted_in(recorder, phase))
        host_want(recorder->host, wanted_in(recorder, phase));
    if (phase == PHASE_CLOSED && recorder->command)
        stop_helpers(recorder);
    else if (phase == PHASE_CLOSED)
        end_session(recorder);
    else
        triggers_follow(recorder, phase);
}

static int drain(struct source *source)
{
    struct recorder *recorder = (struct recorder *)source;
    struct tracker *tracker = recorder->context.tracker;

    if (!recorder->host) {
        tracker_rescan(tracker);
        return -1;
    }
    /* The target has exited, and its survivors are to go idle. */
    if (recorder->command && !tracker->processes.count) {
        end_session(recorder);
        return -1;
    }
    read_round(recorder, false);
    if (recorder->triggers) {
        follow_phase(recorder);
        if (recorder->account->phase == PHASE_CLOSED)
            wake_up(recorder->context.notices->fd);
    }
    return recording_account(recorder) || recorder->awaited.count ? DRAIN_PERIOD_MS : -1;
}

static int enter(struct source *source, enum phase phase, const char *function, struct error *err)
{
    struct recorder *recorder = (struct recorder *)source;

    if (function && triggers_add(recorder, phase, function, err))
        return -1;
    /* The library stops first, so that nothing that it records is left unread. */
    if (!function && phase != PHASE_RECORDING && recorder->host) {
        host_want(recorder->host, wanted_in(recorder, phase));
        read_round(recorder, phase == PHASE_CLOSED);
    }
    if (!function && phase > recorder->account->phase)
        account_enter(recorder->account, phase, kernel_now());
    follow_phase(recorder);
    return 0;
}

static int read_window(struct source *source, struct tally *tally, struct error *err)
{
    struct recorder *recorder = (struct recorder *)source;

    (void)err;
    if (recorder->host && !tally->request.only_totals)
        programs_update(recorder, true);
    return 0;
}

static void sweep(struct source *source)
{
    vec_each (member, &((struct recorder *)source)->members) {
        calls_forget_slots(*member, true);
        if ((*member)->reader)
            merger_forget_stacks((*member)->reader);
    }
}

static void close_window(struct source *source)
{
    struct recorder *recorder = (struct recorder *)source;

    stop_helpers(recorder);
    recorder->account = NULL;
    if (!recorder->command)
        end_session(recorder);
    else if (recorder->host)
        host_want(recorder->host, WANT_NOTHING);
}

static void let_exit(struct source *source, pid_t pid)
{
    const struct member *member = member_find((struct recorder *)source, pid);

    if (!member || !member->arrival.channel)
        return;
    atomic_store(&member->arrival.channel->holds_exit, false);
    syscall(SYS_futex, &member->arrival.channel->holds_exit, FUTEX_WAKE, INT32_MAX);
}

static void print_status(struct source *source, FILE *out)
{
    const struct recorder *recorder = (struct recorder *)source;
    size_t joined = 0, rings = 0;

    vec_each (member, &recorder->members) {
        joined += (*member)->has_joined;
        rings += (*member)->reader ? (*member)->reader->rings.count : 0;
    }
    if (recording_account(recorder))
        fprintf(out, "Recording inside %zu of %zu processes, through %zu rings\n", joined,
                recorder->context.tracker->processes.count, rings);
    if (recorder->relay)
        fputs("BPF traces what the library cannot see\n", out);
    fprintf(out, "Tables: %zu live blocks, %zu stacks\n", recorder->account->block_count,
            pool_count(&recorder->account->stacks.stacks));
}

const struct source_ops preload_source_ops = {
    .name = "preload",
    .create = create,
    .destroy = destroy,
    .release = release,
    .open = open_window,
    .enter = enter,
    .drain = drain,
    .read = read_window,
    .sweep = sweep,
    .close = close_window,
    .let_exit = let_exit,
    .print_status = print_status,
};
