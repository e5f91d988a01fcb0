#include "capture/capture.h"

#include <signal.h>
#include <unistd.h>

#include "capture/child.h"
#include "capture/diagnosis.h"
#include "capture/follower.h"
#include "capture/snapshot.h"
#include "capture/status.h"
#include "capture/thread.h"
#include "capture/tracefs.h"

struct capture *capture_create(const struct capture_options *options)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));

    capture->options = *options;
    capture->engine.options = &capture->options;
    capture->engine.rules.fd = -1;
    pthread_mutex_init(&capture->lock, NULL);
    news_init(&capture->engine.news);
    library_init(&capture->engine.library, &capture->options);
    return capture;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    struct engine *engine = &capture->engine;

    capture_detach(capture, false);
    if (capture->has_program)
        compiler_deinit(&engine->compiler);
    close_pointer(&engine->rules.fd);
    page_names_deinit(&engine->page_names);
    kernel_deinit(&engine->kernel);
    library_deinit(&engine->library);
    news_deinit(&engine->news);
    free(capture);
}

static int check_procfs(struct error *err)
{
    char self[16] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid())
        return 0;
    return fail(err, "/proc is not this pid namespace's; mount it with `mount -t proc proc /proc`");
}

/* What is slow and can be done while the compiler runs. */
static void study_machine(struct engine *engine)
{
    AUTO_CLOSE int tracefs = tracefs_open();

    tracefs_sweep(tracefs);
    if (!engine->shape.in_kernel)
        return;
    AUTO_FREE char *format = tracefs_read(tracefs, "events/kmem/mm_page_alloc/format");

    page_names_deinit(&engine->page_names);
    page_names_init(&engine->page_names, &engine->kernel, format);
    if (!symbolizer_sees_kernel(engine->library.symbolizer))
        news_say_once(&engine->news,
                      "warning: /proc/kallsyms hides its addresses, so kernel frames "
                      "have no names; get CAP_SYSLOG, or set kernel.kptr_restrict to 1");
    if (!source_sees_interrupts(&engine->kernel))
        news_say_once(&engine->news, "warning: on this kernel, interrupts cannot be told from the "
                                     "process that they interrupt, and are charged to it");
}

/* Starts the compiler, unless it has the program already. */
static int prepare(struct capture *capture, bool has_target, struct error *err)
{
    struct engine *engine = &capture->engine;

    if (capture->has_program && engine->shape.has_target == has_target)
        return 0;
    raise_descriptor_limit();
    if (!engine->kernel.btf && (check_procfs(err) || kernel_init(&engine->kernel, err)))
        return -1;
    if (capture->has_program)
        compiler_deinit(&engine->compiler);
    engine->shape = shape_of(&capture->options, has_target);

    AUTO_FREE char *source =
        source_generate(&capture->options, &engine->shape, &engine->kernel, err);

    capture->has_program = source && compiler_start(&engine->compiler, source, err) == 0;
    if (!capture->has_program)
        return -1;
    study_machine(engine);
    return 0;
}

/* Called without the lock. */
static int make_room_for_target(struct capture *capture, bool launching, struct error *err)
{
    struct capture_state state = capture_state(capture);

    if (state.window != WINDOW_NONE && state.window != WINDOW_CLOSED)
        return fail(err, "a window is open; stop it before choosing a target");
    if (state.target == TARGET_NONE || state.target == TARGET_EXITED)
        capture_detach(capture, false);
    else if (launching || state.launched)
        return fail(err, "there is a target already; detach from it first");

    LOCKED(&capture->lock);
    return prepare(capture, true, err) ?: follower_start(capture, true, err);
}

static struct process *add_root(struct capture *capture, pid_t pid, bool launched,
                                struct error *err)
{
    struct tracker *tracker = &capture->engine.tracker;
    struct process *process =
        tracker_find(tracker, pid) ?: tracker_add(tracker, pid, !launched, err);

    if (!process)
        return NULL;
    if (diagnose_program(process->image, err)) {
        tracker_remove(tracker, pid);
        return NULL;
    }
    vec_push(&capture->roots, pid);
    capture->state.pid = capture->state.pid ?: pid;
    capture->state.target = launched ? TARGET_HELD : TARGET_RUNNING;
    return process;
}

int capture_attach(struct capture *capture, pid_t pid, struct error *err)
{
    if (make_room_for_target(capture, false, err))
        return -1;

    LOCKED(&capture->lock);
    if (!add_root(capture, pid, false, err))
        return -1;
    capture->command = capture->command ?: proc_text(proc_live_thread(pid), "cmdline");
    tracker_add_descendants(&capture->engine.tracker);
    return 0;
}

static char *join_words(char *const words[])
{
    char *line = NULL;

    for (; *words; words++) {
        AUTO_FREE char *before = line;
        const char *quote = **words && !strpbrk(*words, " \t\n;&|<>()$*\"'") ? ""
                            : strchr(*words, '\'')                           ? "\""
                                                                             : "'";

        line = xasprintf("%s%s%s%s%s", before ?: "", before ? " " : "", quote, *words, quote);
    }
    return line;
}

int capture_launch(struct capture *capture, char *const argv[], bool own_session, struct error *err)
{
    const struct capture_options *options = &capture->options;
    bool samples = options->sample_bytes && !options->kernel_kinds;
    AUTO_FREE char *sampler = samples ? sampler_library_path(err) : NULL;
    struct launch launch = {argv,
                            options->user,
                            sampler,
                            own_session,
                            options->no_hold,
                            options->follow_children,
                            follower_loaded,
                            follower_exited,
                            capture};

    if ((samples && !sampler) || make_room_for_target(capture, true, err) ||
        launcher_init(&capture->launcher, &launch, err))
        return -1;
    pthread_mutex_lock(&capture->lock);
    capture->state.launched = true;
    capture->command = join_words(argv);

    struct process *process = add_root(capture, capture->launcher.pid, true, err);

    if (process && capture->launcher.before_exec) {
        process->is_stub = true;
        if (!options->no_hold)
            news_say(&capture->engine.news,
                     "warning: ptrace is not allowed here, so the command is "
                     "not held once it is loaded, as with --no-hold");
    }
    capture->state.target = TARGET_HELD;
    pthread_mutex_unlock(&capture->lock);
    if (!process)
        capture_detach(capture, true);
    return process ? 0 : -1;
}

int capture_run(struct capture *capture, struct error *err)
{
    {
        LOCKED(&capture->lock);
        if (capture->state.target != TARGET_HELD)
            return fail(err, "no command is being held; launch one first");
        capture->state.target = TARGET_RUNNING;
    }
    return launcher_release(&capture->launcher, err);
}

/* A launched command's descendants end with it, if we have followed them. */
static void end_launched(struct capture *capture, bool held)
{
    launcher_end(&capture->launcher, held);

    LOCKED(&capture->lock);
    tracker_signal(&capture->engine.tracker, SIGTERM);
}

void capture_detach(struct capture *capture, bool end)
{
    struct capture_state state = capture_state(capture);

    capture_discard(capture);
    if (state.launched) {
        pthread_mutex_lock(&capture->lock);
        capture->roots.count = 0; /* this exit is no news */
        pthread_mutex_unlock(&capture->lock);
        if (state.target == TARGET_HELD || (end && state.target != TARGET_EXITED))
            end_launched(capture, state.target == TARGET_HELD);
        launcher_deinit(&capture->launcher);
    }
    follower_stop(capture);
    vec_deinit(&capture->roots);
    free(TAKE(capture->command));
    capture->state = (struct capture_state){0};
}

static void discard(struct capture *capture)
{
    window_destroy(TAKE(capture->window));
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
    if (prepare(capture, has_target, err) || follower_start(capture, has_target, err))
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
    if (capture->window->attached)
        vec_each (process, &capture->engine.tracker.processes)
            coverage_note_complete(&capture->window->coverage, process->image);
    follower_close_window(capture);
    return 0;
}

static void catch_up(void *capture)
{
    follower_catch_up(capture);
}

struct profile *capture_snapshot(struct capture *capture, const struct snapshot_request *request,
                                 struct error *err)
{
    LOCKED(&capture->lock);
    if (!capture->window) {
        error_format(err, "there is no window; start one first");
        return NULL;
    }
    struct profile *profile = snapshot_take(capture->window, request, catch_up, capture, err);

    if (profile)
        profile->command = profile_intern(profile, capture->command);
    return profile;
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

char *capture_bpf_source(const struct capture_options *options, struct error *err)
{
    struct shape shape = shape_of(options, !options->kernel_kinds);
    CLEANUP(kernel_deinit) struct kernel kernel = {0};

    return kernel_read_types(&kernel, err) ? NULL : source_generate(options, &shape, &kernel, err);
}
