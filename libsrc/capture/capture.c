#include "capture/capture.h"

#include "base/thread.h"
#include "capture/follower.h"
#include "capture/snapshot.h"
#include "capture/status.h"

struct capture *capture_create(const struct capture_options *options)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));

    capture->options = *options;
    pthread_mutex_init(&capture->lock, NULL);
    engine_init(&capture->engine, &capture->options);
    return capture;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    capture_detach(capture, false);
    engine_deinit(&capture->engine);
    free(capture);
}

static void discard(struct capture *capture)
{
    /* A process may be waiting for us to take our breakpoints out of its code. */
    follower_close_window(capture);
    window_destroy(TAKE(capture->window));
    free(TAKE(capture->left_running));
    if (capture->following)
        tracker_prune(&capture->engine.tracker);
}

void capture_discard(struct capture *capture)
{
    LOCKED(&capture->lock);
    discard(capture);
}

int capture_start(struct capture *capture, const char *at, bool pointers, struct error *err)
{
    struct engine *engine = &capture->engine;

    LOCKED(&capture->lock);
    bool has_target = capture->state.target != TARGET_NONE;

    if (capture->window && capture->window->attached)
        return fail(err, "a window is open already; stop it first");
    if (!has_target && !capture->options.kernel_kinds)
        return fail(err, "there is no target; attach to a process or launch one");
    discard(capture);
    if (engine_prepare(engine, has_target, err) || follower_start(capture, has_target, err))
        return -1;
    follower_catch_up(capture);
    if (capture->state.target == TARGET_EXITED)
        return fail(err, "the target has exited; attach to a process or launch one");
    if (engine->rules.fd < 0 && (engine->rules.fd = tables_create_nodes(&engine->kernel, err)) < 0)
        return -1;
    capture->window = window_create(engine, pointers, err);
    if (!capture->window)
        return -1;
    /* The target has run on while that took its time. */
    follower_catch_up(capture);
    if (at && window_enter_at(capture->window, PHASE_RECORDING, at, err)) {
        discard(capture);
        return -1;
    }
    if (!at && capture->window->attached)
        window_enter(capture->window, PHASE_RECORDING);
    bell_ring(engine->feed.bell);
    return 0;
}

int capture_settle(struct capture *capture, const char *at, struct error *err)
{
    LOCKED(&capture->lock);
    struct window *window = capture->window;

    if (!window || window_phase(window) == PHASE_CLOSED)
        return fail(err, "no window is open; start one first");
    if (at)
        return window_enter_at(window, PHASE_SETTLED, at, err);
    if (window_phase(window) == PHASE_ARMED)
        return fail(err, "the window has not opened yet; use settle --at, or wait for it");
    window_tick(window);
    window_enter(window, PHASE_SETTLED);
    return 0;
}

int capture_stop(struct capture *capture, const char *at, struct error *err)
{
    LOCKED(&capture->lock);
    if (!capture->window)
        return fail(err, "no window is open; start one first");
    if (at && capture->window->attached)
        return window_enter_at(capture->window, PHASE_CLOSED, at, err);
    follower_catch_up(capture);
    follower_close_window(capture);
    return 0;
}

struct profile *capture_snapshot(struct capture *capture, const struct snapshot_request *request,
                                 struct error *err)
{
    LOCKED(&capture->lock);
    if (!capture->window) {
        error_format(err, "there is no window; start one first");
        return NULL;
    }
    return snapshot_take(capture, request, err);
}

struct capture_state capture_state(struct capture *capture)
{
    static const enum window_state states[PHASE_COUNT] = {WINDOW_ARMED, WINDOW_RECORDING,
                                                          WINDOW_SETTLED, WINDOW_CLOSED};

    LOCKED(&capture->lock);
    if (capture->window && capture->window->attached &&
        window_phase(capture->window) == PHASE_CLOSED)
        follower_catch_up(capture);

    struct capture_state state = capture->state;

    if (capture->window) {
        state.window = states[window_phase(capture->window)];
        state.opened = capture->window->tables.globals->entered[PHASE_RECORDING];
    }
    return state;
}

int capture_news_fd(const struct capture *capture)
{
    return capture->engine.news.bell;
}

char *capture_next_notice(struct capture *capture)
{
    LOCKED(&capture->lock);
    return news_next_notice(&capture->engine.news);
}

bool capture_next_call(struct capture *capture, struct traced_call *call)
{
    LOCKED(&capture->lock);
    if (news_next_call(&capture->engine.news, call))
        return true;
    if (capture->following)
        feed_pause(&capture->engine.feed, false);
    return false;
}

void capture_print_status(struct capture *capture, FILE *out)
{
    LOCKED(&capture->lock);
    status_print(&capture->engine, capture->window, out);
}

void capture_complete_function(struct capture *capture, const char *prefix,
                               void (*visit)(const char *name, void *context), void *context)
{
    struct engine *engine = &capture->engine;

    LOCKED(&capture->lock);
    if (!engine->tracker.processes.count || engine->tracker.processes.items[0].is_stub)
        return;
    vec_each (mapping, &engine->tracker.processes.items[0].image->mappings)
        if (mapping->binary && mapping->binary->module)
            symbolizer_complete_function(engine->library.symbolizer, mapping->binary->module,
                                         prefix, visit, context);
}

char *capture_bpf_source(const struct capture_options *options, bool has_target, struct error *err)
{
    struct capture_options chosen = *options;

    chosen.follow_children = options->children == CHILDREN_ALL;

    struct shape shape = shape_of(&chosen, has_target);
    CLEANUP(kernel_deinit) struct kernel kernel = {0};

    return kernel_read_types(&kernel, err) ? NULL : source_generate(&chosen, &shape, &kernel, err);
}
