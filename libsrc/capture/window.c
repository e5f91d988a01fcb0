/* The half of capture.h that opens windows, steers them, and takes their profiles. */
#include <sys/param.h>

#include "account/sweep.h"
#include "base/units.h"
#include "capture/capture_state.h"
#include "capture/naming.h"

enum {
    MEASURE_PERIOD_NS = 100 * NS_PER_MS,
    FIRST_MOMENT_NS = 50 * NS_PER_MS,
    LONGEST_TICK_MS = 200,
    SWEEP_DELAY_NS = 2000 * NS_PER_MS,
};

static const char no_window[] = "no window is open; start one first";
static const char settle_or_stop_at[] =
    "under --scan a window cannot both settle and stop --at; use settle --at and a plain stop";

static void announce(struct capture *capture)
{
    static const char *const verbs[PHASE_COUNT] = {"", "opened", "settled", "closed"};
    struct window *window = &capture->window;

    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        if (window->awaited[phase] && window->account->entered[phase]) {
            notices_say(&capture->notices, "the window %s at %s",
                        window->ends_when_settled && phase == PHASE_SETTLED ? "ends" : verbs[phase],
                        window->awaited[phase]);
            free(TAKE(window->awaited[phase]));
            pthread_cond_signal(&capture->scans.has_work);
        }
    }
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        const struct loss_text *text = &loss_texts[loss];

        if (text->urgent && window->account->losses[loss] &&
            !(window->losses_announced >> loss & 1)) {
            window->losses_announced |= 1 << loss;
            notices_say(&capture->notices, "warning: some %s; %s", text->what, text->remedy);
        }
    }
}

/* The caller deinits the tally, even on failure. */
int take_tally(struct capture *capture, struct tally_request request, struct tally *tally,
               struct error *err)
{
    struct source *source = capture->source;

    tally_init(tally, capture->window.account, request);
    return source->ops->read ? source->ops->read(source, tally, err) : 0;
}

static void add_moment(struct capture *capture)
{
    CLEANUP(tally_deinit) struct tally tally;

    if (take_tally(capture, (struct tally_request){.only_totals = true}, &tally,
                   &(struct error){""}) == 0)
        tally_add_to_history(&tally, capture->window.account);
}

static void replace_typer(void *context)
{
    struct capture *capture = context;

    typer_destroy(capture->typer);
    capture->typer = typer_create();
}

static void sweep_if_due(struct capture *capture)
{
    if (!capture->source->ops->sweep || !sweep_is_due(capture->window.account) ||
        capture->scans.pins)
        return;
    scans_count_losses(capture);
    sweep_begin(capture->window.account);
    capture->source->ops->sweep(capture->source);
    sweep_finish(capture->window.account);

    if (!capture->naming_since)
        binary_cache_collect(&capture->binaries, replace_typer, capture);
}

int window_tick(struct capture *capture)
{
    struct account *account = capture->window.account;
    uint64_t opened = account->entered[PHASE_RECORDING], now = kernel_now();

    announce(capture);
    if (!opened || account->phase == PHASE_CLOSED ||
        (account->spaces.target_ended && capture->options.children != CHILDREN_ALL))
        return -1;
    if (now - capture->window.measured > MEASURE_PERIOD_NS) {
        oom_watch_update(&capture->oom);
        spaces_measure(&account->spaces);
        capture->window.measured = now;
    }

    /* A sweep during naming can close no file, which would then stay until the next one. */
    if (!capture->naming_since || now - capture->naming_since > SWEEP_DELAY_NS)
        sweep_if_due(capture);
    /* memleak's reports have no use for a history, and a window's start has nothing to read. */
    if (!capture->options.as_memleak && now >= MAX(account->history.due, opened + FIRST_MOMENT_NS))
        add_moment(capture);

    uint64_t wait = timeline_sample(&account->timeline, account->gauges, now - MIN(opened, now));

    return MIN(wait / NS_PER_MS + 1, LONGEST_TICK_MS);
}

int window_enter(struct capture *capture, enum phase phase, const char *at, struct error *err)
{
    if (!window_is_recording(&capture->window))
        return 0;
    if (capture->source->ops->enter(capture->source, phase, at, err))
        return -1;
    free(capture->window.awaited[phase]);
    capture->window.awaited[phase] = at ? xstrdup(at) : NULL;
    announce(capture);
    wake_up(capture->wake_fd);
    wake_up(capture->notices.fd);
    return 0;
}

static void discard(struct capture *capture)
{
    struct window *window = &capture->window;

    if (!window->account)
        return;
    capture->source->ops->close(capture->source);
    account_destroy(window->account);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        free(window->awaited[phase]);
    free(window->left_running);
    scan_list_deinit(&window->scans);
    *window = (struct window){0};
    tracker_prune(&capture->tracker);
}

void capture_discard(struct capture *capture)
{
    LOCKED(&capture->lock);

    discard(capture);
}

int capture_start(struct capture *capture, const char *at, bool pointers, struct error *err)
{
    LOCKED(&capture->lock);

    if (window_is_recording(&capture->window))
        return fail(err, "a window is open already; stop it first");
    if (capture->state.target == TARGET_NONE && !capture->options.kernel_kinds)
        return fail(err, "there is no target; attach to a process or launch one");
    discard(capture);
    if (follower_start(capture, err) || choose_for_window(capture, err))
        return -1;
    if (follower_start_source(capture, err)) {
        choice_explain(capture, err);
        return -1;
    }
    if (scans_start(capture, err))
        return -1;
    follower_catch_up(capture);
    if (capture->state.target == TARGET_EXITED)
        return fail(err, "the target has exited; attach to a process or launch one");
    capture->windows_opened++;
    capture->window.precedes_target = capture->state.target == TARGET_HELD && !at;
    capture->window.account = account_create(&capture->options, &capture->tracker, pointers);
    if (capture->source->ops->open(capture->source, capture->window.account, err) == 0) {
        /* The target has run on while that took its time. */
        follower_catch_up(capture);
        if (window_enter(capture, PHASE_RECORDING, at, err) == 0)
            return 0;
    }
    choice_explain(capture, err);
    discard(capture);
    return -1;
}

int capture_settle(struct capture *capture, const char *at, struct error *err)
{
    LOCKED(&capture->lock);

    follower_catch_up(capture);
    if (!window_is_recording(&capture->window))
        return fail(err, no_window);
    if (capture->window.ends_when_settled)
        return fail(err, settle_or_stop_at);
    if (!at && capture->window.account->phase == PHASE_ARMED)
        return fail(err, "the window has not opened yet; use settle --at, or wait for it");
    return window_enter(capture, PHASE_SETTLED, at, err);
}

/* The scan comes a moment after the function is entered, and must know of the frees until then. */
static int stop_with_scan_at(struct capture *capture, const char *at, struct error *err)
{
    struct window *window = &capture->window;

    if (!window->ends_when_settled &&
        (window->awaited[PHASE_SETTLED] || window->account->phase == PHASE_SETTLED))
        return fail(err, settle_or_stop_at);
    window->ends_when_settled = true;
    if (window_enter(capture, PHASE_SETTLED, at, err))
        window->ends_when_settled = false;
    return window->ends_when_settled ? 0 : -1;
}

int capture_stop(struct capture *capture, const char *at, struct error *err)
{
    enum window_state state = capture_state(capture).window;

    if (capture->options.scan && !at && (state == WINDOW_RECORDING || state == WINDOW_SETTLED))
        scans_end_window(capture);

    LOCKED(&capture->lock);

    if (!capture->window.account)
        return fail(err, no_window);
    follower_catch_up(capture);
    if (capture->options.scan && at)
        return stop_with_scan_at(capture, at, err);
    return window_enter(capture, PHASE_CLOSED, at, err);
}

struct snapshot {
    struct raw_profile raw;
    scan_list scans; /* borrowed */
    scan_list ended; /* a period takes those of the exits in it out of the window */
};

static void snapshot_deinit(struct snapshot *snapshot)
{
    raw_profile_deinit(&snapshot->raw);
    vec_deinit(&snapshot->scans);
    scan_list_deinit(&snapshot->ended);
}

/* The quick part of a snapshot, which is all that needs the lock. */
static int read_window(struct capture *capture, const struct snapshot_request *request,
                       const scan_list *fresh, struct snapshot *snapshot, struct error *err)
{
    LOCKED(&capture->lock);
    struct raw_profile *raw = &snapshot->raw;
    CLEANUP(tally_deinit) struct tally tally = {0};
    struct tally_request asked = {request->blocks, request->ends_period, request->held,
                                  .min_age_ns = request->min_age_ns};

    if (!capture->window.account)
        return fail(err, "there is no window; start one first");
    follower_catch_up(capture);
    scans_count_losses(capture);
    if (take_tally(capture, asked, &tally, err))
        return -1;
    raw_profile_init(raw, capture->window.account, &tally);
    raw->profile->command = profile_intern(raw->profile, capture->command);
    raw->profile->left_running = profile_intern(raw->profile, capture->window.left_running);
    raw->profile->source = profile_intern(raw->profile, capture->source->ops->name);
    raw->profile->ended = capture->state.ended;
    capture->naming_since = kernel_now();
    snapshot->scans = scans_for_profile(capture, fresh, raw->profile);
    if (request->ends_period && capture->options.scan && window_is_recording(&capture->window)) {
        snapshot->ended = TAKE_LEAVING(capture->window.scans, (scan_list){0});
        scan_list_unpin(&snapshot->ended);
        scan_list_unpin(fresh);
        sweep_if_due(capture);
    }
    return 0;
}

struct profile *window_profile(struct capture *capture, const struct snapshot_request *request,
                               const scan_list *fresh, struct error *err)
{
    CLEANUP(snapshot_deinit) struct snapshot snapshot = {0};

    if (read_window(capture, request, fresh, &snapshot, err))
        return NULL;
    name_profile(capture->binaries.namer, capture->typer, &snapshot.raw,
                 request->source ? NAMES_SOURCE : NAMES_SYMBOLS, request->progress);
    scans_export(&snapshot.scans, &snapshot.raw);

    LOCKED(&capture->lock);

    capture->naming_since = 0;
    return TAKE(snapshot.raw.profile);
}

struct profile *capture_snapshot(struct capture *capture, const struct snapshot_request *request,
                                 struct error *err)
{
    CLEANUP(scan_list_deinit) scan_list fresh = {0};
    struct error cause;

    /* Each profile of a series has a scan of its own. */
    if (capture->options.scan && request->ends_period &&
        capture_state(capture).window != WINDOW_CLOSED &&
        scans_take(capture, &fresh, request->progress, &cause)) {
        LOCKED(&capture->lock);

        notices_say(&capture->notices, "warning: a period has no scan: %s", cause.message);
    }
    return window_profile(capture, request, &fresh, err);
}
