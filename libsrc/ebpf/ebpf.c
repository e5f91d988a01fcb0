#include "ebpf/ebpf.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "account/sweep.h"
#include "base/thread.h"
#include "base/units.h"
#include "ebpf/code_ranges.h"
#include "ebpf/events.h"
#include "ebpf/kmem/deferred_frees.h"
#include "ebpf/programs.h"
#include "ebpf/readout.h"
#include "ebpf/table_sweep.h"
#include "ebpf/uprobes/tracefs.h"
#include "ebpf/uprobes/untraced_children.h"
#include "source/diagnosis.h"

enum {
    MAX_ROUNDS = 3,
    SHORT_PAUSE_MS = 10,
    CHECK_PERIOD_MS = 100,
    CHECKS_PER_VERIFICATION = 10,
};

/* What lasts as long as one window. */
struct ebpf_window {
    struct account *account;
    struct tables tables;
    struct programs programs;
    struct coverage coverage;
    struct untraced_children untraced;
    struct code_ranges ranges;
    struct event_reader events;
    bool attached, has_python;
    uint64_t checked, checks;    /* when the slower checks last ran, and how often */
    int leaderless;              /* how often in a row a main thread has been missing */
    uint64_t losses[LOSS_COUNT]; /* as the account was last told of them */
};

struct ebpf_source {
    struct source source;
    struct source_context context;
    struct program_shape shape;
    struct feed feed;
    /* These wait for the first window. */
    struct kernel kernel;
    struct page_names page_names;
    struct compiler compiler;
    struct rule_store rules;
    struct ebpf_window *window;
};

/* It takes the right to define probes in tracefs, since only those are inherited. */
static bool can_follow(void)
{
    AUTO_CLOSE int tracefs = tracefs_open();

    return faccessat(tracefs, "uprobe_events", W_OK, AT_EACCESS) == 0;
}

char *ebpf_program_text(const struct capture_options *options, bool has_target, struct error *err)
{
    struct program_shape shape =
        program_shape_of(options, has_target, options->children == CHILDREN_ALL);
    CLEANUP(kernel_deinit) struct kernel kernel = {0};

    return kernel_read_types(&kernel, err) ? NULL : generate_program(options, &shape, &kernel, err);
}

static void destroy(struct source *source)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;

    feed_deinit(&ebpf->feed);
    compiler_deinit(&ebpf->compiler);
    rule_store_deinit(&ebpf->rules);
    page_names_deinit(&ebpf->page_names);
    kernel_deinit(&ebpf->kernel);
    free(ebpf);
}

static struct source *create(const struct source_context *context, struct error *err)
{
    struct ebpf_source *ebpf = xcalloc(1, sizeof(*ebpf));
    bool has_target = context->tracker->processes.count;

    *ebpf = (struct ebpf_source){
        {&ebpf_source_ops},
        *context,
        program_shape_of(context->options, has_target, context->tracker->follow_children),
        .rules.fd = -1};
    ebpf->shape.relays = context->role == ROLE_RELAY;
    if (feed_init(&ebpf->feed, context->wake_fd, has_target, err) == 0)
        return &ebpf->source;
    destroy(&ebpf->source);
    return NULL;
}

static void study_kernel_allocators(struct ebpf_source *ebpf, int tracefs)
{
    AUTO_FREE char *format = tracefs_read(tracefs, "events/kmem/mm_page_alloc/format");

    page_names_init(&ebpf->page_names, &ebpf->kernel, format);
    if (!symbolizer_sees_kernel(ebpf->context.tracker->binaries->namer))
        notices_say_once(ebpf->context.notices,
                         "warning: /proc/kallsyms hides its addresses, so kernel frames "
                         "have no names; get CAP_SYSLOG, or set kernel.kptr_restrict to 1");
}

/* Starts the compiler, and meanwhile does what else is slow and needed only once. */
static int prepare(struct ebpf_source *ebpf, struct error *err)
{
    compiler_load_ahead(&ebpf->compiler);
    if (!ebpf->kernel.btf && kernel_init(&ebpf->kernel, err))
        return -1;

    AUTO_FREE char *text =
        generate_program(ebpf->context.options, &ebpf->shape, &ebpf->kernel, err);
    AUTO_CLOSE int rules = text ? tables_create_nodes(&ebpf->kernel, err) : -1;

    if (rules < 0 || compiler_start(&ebpf->compiler, text, ebpf->shape.parts, err))
        return -1;
    ebpf->rules.fd = TAKE_FD(rules);

    AUTO_CLOSE int tracefs = tracefs_open();

    tracefs_sweep(tracefs);
    if (ebpf->shape.in_kernel)
        study_kernel_allocators(ebpf, tracefs);
    /* Any target may install a seccomp filter later, and be killed by it at a return probe. */
    else if (kernel_filters_return_probes(&ebpf->kernel))
        binary_cache_forbid_return_probes(ebpf->context.tracker->binaries);
    return 0;
}

/* The walk of Python's frames is loaded only once there is an interpreter, to save the time. */
static void follow_python(struct ebpf_source *ebpf)
{
    struct ebpf_window *window = ebpf->window;
    struct error err;

    window->has_python |=
        python_events_publish(&window->events.python, &ebpf->context, &window->tables);
    if (window->has_python &&
        programs_add_python(&window->programs, &ebpf->compiler, &window->tables, &err))
        notices_say_once(ebpf->context.notices, "warning: stacks have no Python frames: %s",
                         err.message);
}

static int open_window(struct source *source, struct account *account, struct error *err)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    const struct source_context *context = &ebpf->context;

    if (ebpf->rules.fd < 0 && prepare(ebpf, err))
        return -1;

    struct ebpf_window *window = ebpf->window = xcalloc(1, sizeof(*window));
    /* A multi link stays with one main thread, and its children do not inherit it. */
    bool multi = ebpf->kernel.multi_uprobes && !context->tracker->follow_children &&
                 !tracker_lacks_a_main_thread(context->tracker);

    *window = (struct ebpf_window){
        .account = account,
        .coverage = {context->tracker, context->notices, &window->tables, .role = context->role},
        .ranges = {&account->spaces, &window->tables, &ebpf->rules,
                   .walks_nothing = context->role == ROLE_TRIGGERS},
        .events = {account, &window->tables, &window->coverage, &window->ranges, &ebpf->page_names,
                   .relayed = ebpf->shape.relays ? context->relayed : NULL},
    };
    if (tables_init(&window->tables, context->options, &ebpf->shape, &ebpf->kernel,
                    account->keeps_pointers, ebpf->rules.fd, err) ||
        feed_set_ring(&ebpf->feed, window->tables.fds[TABLE_EVENTS], err))
        return -1;
    /* While the compiler is still at work. */
    vec_each (process, &context->tracker->processes)
        if (!process->is_stub && context->role == ROLE_WHOLE)
            rule_store_add_image(&ebpf->rules, process->image);
    if (compiler_finish(&ebpf->compiler, err) ||
        programs_init(&window->programs, &ebpf->compiler, &window->tables, multi, err))
        return -1;
    programs_trace_functions(&window->programs, &ebpf->compiler, &window->tables, &ebpf->kernel,
                             context->options->kernel_kinds, account->losses);
    if (ebpf->shape.in_kernel && !program_sees_interrupts(&ebpf->kernel))
        account->losses[LOSS_INTERRUPTS]++;
    window->attached = true;
    code_ranges_update(&window->ranges);
    follow_python(ebpf);
    if (context->role == ROLE_WHOLE)
        account->losses[LOSS_CHILDREN] += diagnose_children(context->tracker, context->notices);
    return coverage_open(&window->coverage, window->programs.on_probe, multi, err);
}

static void take_change(struct ebpf_source *ebpf, const struct change *change)
{
    struct process *process = tracker_apply(ebpf->context.tracker, change);
    struct ebpf_window *window = ebpf->window;

    if (!window || !window->attached)
        return;

    uint64_t *losses = window->account->losses;

    losses[LOSS_SIDEBAND] += change->what == CHANGE_LOST;
    losses[LOSS_CHILDREN] += untraced_children_note(&window->untraced, &window->coverage, change);
    /* It lives, and we have no descriptor left to watch it with. */
    if (process && change->what == CHANGE_FORK && process->pidfd < 0 && kill(process->pid, 0) == 0)
        losses[LOSS_PROCESSES]++;
    if (process)
        coverage_note_change(&window->coverage, process, change);
}

/* True if BPF may still have an outdated view of some process's code. */
static bool take_batch(struct ebpf_source *ebpf)
{
    struct ebpf_window *window = ebpf->window;
    CLEANUP(batch_deinit) struct batch batch;
    bool again = false;

    if (window)
        code_ranges_note_versions(&window->ranges);
    feed_take(&ebpf->feed, &batch);
    vec_each (change, &batch.changes)
        take_change(ebpf, change);
    if (!window)
        return false;
    /* Probes and rules come first, since the target is running on without them. */
    events_take_new_spaces(&window->events, &batch);
    if (window->attached) {
        coverage_update(&window->coverage, window->account->phase != PHASE_ARMED);
        follow_python(ebpf);
        again = code_ranges_update(&window->ranges);
    }
    events_take_rest(&window->events, &batch);
    return again;
}

/* Tells the account what BPF's counters say. */
static void update_account(struct ebpf_window *window)
{
    const struct globals *globals = window->tables.globals;
    struct account *account = window->account;
    uint64_t losses[LOSS_COUNT];

    for (enum phase phase = account->phase + 1; phase < PHASE_COUNT; phase++)
        if (globals->entered[phase])
            account_enter(account, phase, globals->entered[phase]);
    for (int i = 0; i < GAUGES; i++)
        if (i != GAUGE_OF_KIND + KIND_MMAP)
            account->gauges[i] = globals->gauges[i];
    account->exited_threads = globals->exited_threads;
    memcpy(losses, globals->losses, sizeof(losses));
    losses[LOSS_LATE] = coverage_late(&window->coverage);
    losses[LOSS_UNPROBED] = coverage_unprobed(&window->coverage);
    losses[LOSS_SKIPPED] = programs_skipped(&window->programs);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        account->losses[loss] += losses[loss] - window->losses[loss];
    memcpy(window->losses, losses, sizeof(losses));
}

static void set_phase(struct globals *globals, enum phase phase)
{
    globals->entered[phase] = globals->entered[phase] ?: kernel_now();
    /* A function of --at may have taken the window further meanwhile. */
    for (uint64_t now = globals->phase; now < phase;)
        __atomic_compare_exchange_n(&globals->phase, &now, phase, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
}

/* The tables stay, to be read. The last events may include a process that waits to be mended. */
static void detach(struct ebpf_source *ebpf)
{
    struct ebpf_window *window = ebpf->window;

    coverage_verify(&window->coverage);
    set_phase(window->tables.globals, PHASE_CLOSED);
    update_account(window);
    coverage_close(&window->coverage);
    untraced_children_deinit(&window->untraced);
    programs_detach(&window->programs);
    window->attached = false;
    feed_pause(&ebpf->feed, false);
    take_batch(ebpf);
    update_account(window);
    wake_up(ebpf->context.notices->fd);
}

/*
 * Without the main thread, the kernel drops a link's probes as soon as anyone else detaches from
 * the same function. It takes two sightings, since one may be of a process on its way out.
 */
static void check_probes(struct ebpf_source *ebpf)
{
    struct ebpf_window *window = ebpf->window;

    window->checked = kernel_now();
    if (++window->checks % CHECKS_PER_VERIFICATION == 0)
        coverage_verify(&window->coverage);
    if (!window->coverage.probes.multi || window->leaderless >= 2)
        return;
    window->leaderless =
        tracker_lacks_a_main_thread(ebpf->context.tracker) ? window->leaderless + 1 : 0;
    if (window->leaderless == 2)
        coverage_switch(
            &window->coverage,
            programs_load_for_events(&window->programs, &ebpf->compiler, &window->tables));
}

static int drain(struct source *source)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    struct ebpf_window *window = ebpf->window;
    bool again = true;

    feed_pause(&ebpf->feed, notices_are_flooded(ebpf->context.notices));
    for (int round = 0; again && round < MAX_ROUNDS; round++)
        again = take_batch(ebpf);
    if (window && window->attached && window->tables.globals->entered[PHASE_CLOSED])
        detach(ebpf);
    if (!window || !window->attached)
        return -1;
    if (kernel_now() - window->checked > CHECK_PERIOD_MS * NS_PER_MS)
        check_probes(ebpf);
    update_account(window);
    table_sweep_recycle(&window->events);
    if (untraced_children_mend(&window->untraced, &window->coverage))
        return again ? 0 : SHORT_PAUSE_MS;
    return again ? 0 : CHECK_PERIOD_MS;
}

static int enter(struct source *source, enum phase phase, const char *function, struct error *err)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    struct globals *globals = ebpf->window->tables.globals;
    int trigger = function ? coverage_add_trigger(&ebpf->window->coverage, function, err) : 0;

    if (trigger < 0)
        return -1;
    if (trigger) {
        __atomic_store_n(&globals->trigger[phase], trigger, __ATOMIC_SEQ_CST);
    } else if (phase != PHASE_CLOSED) {
        set_phase(globals, phase);
        update_account(ebpf->window);
    } else {
        if (ebpf->shape.in_kernel)
            deferred_frees_await(globals);
        detach(ebpf);
    }
    return 0;
}

static int read_window(struct source *source, struct tally *tally, struct error *err)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    struct readout readout;

    if (!tally->request.only_totals)
        coverage_verify(&ebpf->window->coverage);
    readout_begin(&readout, &ebpf->window->events, tally, err);
    /* Now, so that the stack of each of those totals has come. */
    drain(source);
    return readout_finish(&readout);
}

static void sweep(struct source *source)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    struct ebpf_window *window = ebpf->window;

    if (window->account->options->lasts && sweep_is_crowded(window->account)) {
        table_sweep_renew_ids(&window->tables);
        drain(source);
    }
    table_sweep(&window->events);
    update_account(window);
    vec_each (binary, &ebpf->context.tracker->binaries->all) {
        if ((*binary)->is_evicted) {
            rule_store_forget(&ebpf->rules, *binary);
            coverage_forget_binary(&window->coverage, *binary);
        }
    }
}

static void close_window(struct source *source)
{
    struct ebpf_source *ebpf = (struct ebpf_source *)source;
    struct ebpf_window *window = ebpf->window;

    if (!window)
        return;
    if (window->attached)
        detach(ebpf);
    feed_set_ring(&ebpf->feed, -1, NULL);
    events_deinit(&window->events);
    code_ranges_deinit(&window->ranges);
    coverage_deinit(&window->coverage);
    programs_deinit(&window->programs);
    tables_deinit(&window->tables);
    free(TAKE(ebpf->window));
}

static void expect(struct source *source, pid_t pid, struct binary *binary)
{
    coverage_expect(&((struct ebpf_source *)source)->window->coverage, pid, binary);
}

static void print_status(struct source *source, FILE *out)
{
    const struct ebpf_source *ebpf = (struct ebpf_source *)source;
    const struct ebpf_window *window = ebpf->window;
    const struct probes *probes = &window->coverage.probes;

    if (window->attached && ebpf->shape.in_kernel)
        fprintf(out, "Probes: %zu tracepoints\n", window->programs.links.count);
    else if (window->attached)
        fprintf(out, "Probes: %zu uprobes, as %s\n", probes->count,
                probes->multi ? "multi links" : "inherited tracefs events");
    tables_print_fill(&window->tables, &ebpf->shape, out);
    if (window->events.finished_copies)
        fprintf(out, "Stacks finished in user space: %zu\n", window->events.finished_copies);
}

const struct source_ops ebpf_source_ops = {
    .name = "bpf",
    .is_allowed = kernel_allows_bpf,
    .can_follow = can_follow,
    .expect = expect,
    .create = create,
    .destroy = destroy,
    .open = open_window,
    .enter = enter,
    .drain = drain,
    .read = read_window,
    .sweep = sweep,
    .close = close_window,
    .print_status = print_status,
};
