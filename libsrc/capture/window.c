#include "capture/window.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/spaces.h"

enum {
    RESIDENT_PERIOD_NS = 100 * NS_PER_MS,
    SHORT_TICK_MS = 10,
    VERIFY_PERIOD_NS = NS_PER_SECOND,
    LONGEST_TICK_MS = 200,
};

/* A multi link stays with one main thread, and its children do not inherit it. */
static bool can_use_links(const struct engine *engine)
{
    return engine->kernel.multi_uprobes && !engine->options->follow_children &&
           !tracker_lacks_a_main_thread(&engine->tracker);
}

/*
 * Without the main thread, the kernel drops a link's probes as soon as anyone else detaches from
 * the same function. It takes two sightings, since one may be of a process on its way out.
 */
static void watch_main_threads(struct window *window)
{
    if (!window->coverage.probes.multi || window->leaderless >= 2)
        return;
    window->leaderless =
        tracker_lacks_a_main_thread(&window->engine->tracker) ? window->leaderless + 1 : 0;
    if (window->leaderless == 2)
        coverage_switch(&window->coverage,
                        programs_load_for_events(&window->programs, &window->engine->compiler,
                                                 &window->tables));
}

static int open_window(struct window *window, bool pointers, struct error *err)
{
    struct engine *engine = window->engine;
    bool multi = can_use_links(engine);

    if (tables_init(&window->tables, engine->options, &engine->shape, &engine->kernel, pointers,
                    engine->rules.fd, err) ||
        feed_set_ring(&engine->feed, window->tables.fds[TABLE_EVENTS], err))
        return -1;
    /* While the compiler is still at work. */
    vec_each (process, &engine->tracker.processes)
        if (!process->is_stub)
            code_store_rules(&engine->rules, process->image);
    if (compiler_finish(&engine->compiler, err) ||
        programs_init(&window->programs, &engine->compiler, &window->tables, multi, err))
        return -1;
    if (!programs_trace_functions(&window->programs, &engine->compiler, &window->tables,
                                  &engine->kernel, engine->options->kernel_kinds))
        window->losses[LOSS_BULK_PAGES]++;
    window->attached = true;
    vec_each (process, &engine->tracker.processes)
        process->space = process->covered_version = process->pinned_at = 0;
    spaces_update(window);
    bystanders_announce(&window->bystanders, &window->coverage);
    return coverage_open(&window->coverage, window->programs.on_probe, multi, err);
}

struct window *window_create(struct engine *engine, bool pointers, struct error *err)
{
    struct window *window = xcalloc(1, sizeof(*window));

    window->engine = engine;
    window->stacks.library = &engine->library;
    window->stacks.max_depth = engine->options->max_depth;
    window->mappings.tables = &window->tables;
    vec_grow(&window->spaces, 1);
    coverage_init(&window->coverage, &engine->tracker, &engine->news, &window->tables);
    if (open_window(window, pointers, err) == 0)
        return window;
    window_destroy(window);
    return NULL;
}

void window_detach(struct window *window)
{
    if (window->attached && window_phase(window) != PHASE_CLOSED)
        window_enter(window, PHASE_CLOSED);
    coverage_close(&window->coverage);
    bystanders_deinit(&window->bystanders);
    programs_detach(&window->programs);
    window->attached = false;
}

void window_destroy(struct window *window)
{
    if (!window)
        return;
    window_detach(window);
    feed_set_ring(&window->engine->feed, -1, NULL);
    coverage_deinit(&window->coverage);
    programs_deinit(&window->programs);
    mapping_account_deinit(&window->mappings);
    tables_deinit(&window->tables);
    stack_store_deinit(&window->stacks);
    resident_deinit(&window->resident);
    vec_each (space, &window->spaces)
        vec_deinit(&space->code.mappings);
    vec_deinit(&window->spaces);
    vec_deinit(&window->live_spaces);
    vec_deinit(&window->timeline.points);
    free(window);
}

enum phase window_phase(const struct window *window)
{
    return __atomic_load_n(&window->tables.globals->phase, __ATOMIC_ACQUIRE);
}

static void measure_resident(struct window *window)
{
    struct proc_memory memory;
    int64_t sum = 0;

    window->resident_time = kernel_now();
    if (window->target_ended || window_phase(window) == PHASE_ARMED)
        return;
    vec_each (process, &window->engine->tracker.processes) {
        if (process->is_stub || !proc_memory(process->pid, &memory))
            continue;
        resident_note(&window->resident, process->space, &memory);
        sum += memory.resident;
    }
    resident_note_sum(&window->resident, sum);
}

void window_enter(struct window *window, enum phase phase)
{
    window->tables.globals->entered[phase] = kernel_now();
    __atomic_store_n(&window->tables.globals->phase, phase, __ATOMIC_SEQ_CST);
    window->announced = phase;
    measure_resident(window);
}

int window_enter_at(struct window *window, enum phase phase, const char *function,
                    struct error *err)
{
    int trigger = coverage_add_trigger(&window->coverage, function, err);

    if (trigger < 0)
        return -1;
    __atomic_store_n(&window->tables.globals->trigger[phase], trigger, __ATOMIC_SEQ_CST);
    return 0;
}

void window_before_batch(struct window *window)
{
    vec_each (number, &window->live_spaces)
        window->spaces.items[*number].version_seen =
            __atomic_load_n(&window->tables.spaces[*number].version, __ATOMIC_ACQUIRE);
}

void window_note_change(struct window *window, const struct change *change, struct process *process)
{
    if (!window->attached)
        return;
    window->losses[LOSS_SIDEBAND] += change->what == CHANGE_LOST;
    bystanders_note_change(&window->bystanders, &window->coverage, change);
    /* It lives, and we have no descriptor left to watch it with. */
    if (process && change->what == CHANGE_FORK && process->pidfd < 0 && kill(process->pid, 0) == 0)
        window->losses[LOSS_PROCESSES]++;
    if (process && change->what == CHANGE_FORK)
        coverage_note_fork(&window->coverage, process);
    if (process && change->what == CHANGE_EXEC)
        coverage_note_exec(&window->coverage, process);
}

static void take_call(struct window *window, const struct call_event *event)
{
    struct traced_call call = {
        .what = event->moment == MOMENT_ALLOC_ENTERED  ? CALL_ALLOC_ENTERED
                : event->moment == MOMENT_ALLOC_EXITED ? CALL_ALLOC_EXITED
                                                       : CALL_FREE_ENTERED,
        .tid = event->tid,
        .cpu = event->cpu,
        .time_ns = event->event.time,
        .address = event->address,
        .size = event->size,
    };

    memcpy(call.comm, event->comm, sizeof(call.comm));
    news_add_call(&window->engine->news, &call);
}

static void take_mapping(struct window *window, const struct mapping_event *event)
{
    int64_t stack = -1;

    if (event->stack) {
        stack = stack_store_index(&window->stacks, event->stack, KIND_MMAP);
        if (stack_store_at(&window->stacks, stack)->is_internal)
            stack = -1;
    }

    const struct thread_name *name = &window->tables.names[event->slot];
    struct call_event call = {event->event, MOMENT_FREE_ENTERED, name->tid, event->cpu,
                              .address = event->old_address};

    /* BPF cannot tell whether an munmap concerns a mapping that we count. */
    call.size = mapping_account_apply(&window->mappings, event, stack);
    memcpy(call.comm, name->comm, sizeof(call.comm));
    if (call.size && window->engine->options->trace_calls)
        take_call(window, &call);
}

static void take_resident(struct window *window, const struct resident_event *event)
{
    const uint64_t *entered = window->tables.globals->entered;
    uint32_t space = event->event.space;
    int64_t page = getpagesize();

    if (space >= window->spaces.count || window->spaces.items[space].is_stub ||
        !entered[PHASE_RECORDING] || event->event.time < entered[PHASE_RECORDING] ||
        event->event.time > entered[PHASE_CLOSED] - 1)
        return;
    resident_note(&window->resident, space,
                  &(struct proc_memory){event->pages * page, event->private_pages * page,
                                        event->highest_pages * page});
    if (window->spaces.items[space].is_root && window->engine->tracker.processes.count == 1)
        resident_note_sum(&window->resident, event->pages * page);
}

static void take_move(struct window *window, const struct moved_event *event)
{
    const struct process_image *image = spaces_image(window, event->event.space, event->event.time);

    proc_await_stop(event->tid);
    if (image)
        coverage_mend(&window->coverage, image, event->range);
    kill(event->tid, SIGCONT);
}

static void take_event(struct window *window, const struct event *event)
{
    const struct space_event *space = (const struct space_event *)event;

    if (event->type == EVENT_STACK)
        stack_store_add(&window->stacks, (const struct stack_event *)event,
                        spaces_image(window, event->space, event->time));
    else if (event->type == EVENT_PIECE || event->type == EVENT_SAME_PIECE)
        stack_store_add_piece(&window->stacks, (const struct piece_event *)event);
    else if (event->type == EVENT_NAME)
        stack_store_add_name(&window->stacks, (const struct name_event *)event);
    else if (event->type == EVENT_MAPPING)
        take_mapping(window, (const struct mapping_event *)event);
    else if (event->type == EVENT_CALL)
        take_call(window, (const struct call_event *)event);
    else if (event->type == EVENT_RESIDENT)
        take_resident(window, (const struct resident_event *)event);
    else if (event->type == EVENT_MOVED)
        take_move(window, (const struct moved_event *)event);
    else if (event->type == EVENT_SPACE && window->tables.spaces[space->replaces].share.ended[0])
        mapping_account_end(&window->mappings, space->replaces);
    else if (event->type == EVENT_EXIT)
        mapping_account_end(&window->mappings, event->space);
    if (event->type == EVENT_EXIT)
        spaces_take_exit(window, (const struct exit_event *)event);
}

bool window_take_batch(struct window *window, const struct batch *batch)
{
    bool again = false;

    /* Probes and rules come first, since the target is running on without them. */
    for (const struct event *event = NULL; (event = batch_next_event(batch, event));)
        if (event->type == EVENT_SPACE)
            spaces_take_event(window, (const struct space_event *)event);
    if (window->attached) {
        coverage_update(&window->coverage, window_phase(window) != PHASE_ARMED);
        again = spaces_update(window);
    }
    for (const struct event *event = NULL; (event = batch_next_event(batch, event));)
        take_event(window, event);
    return again;
}

uint64_t window_losses(const struct window *window, int loss)
{
    if (loss < LOSS_COUNT)
        return window->tables.globals->losses[loss] + window->losses[loss];
    if (loss == LOSS_CHILDREN)
        return window->losses[loss] + window->bystanders.unasked;
    if (loss == LOSS_LATE)
        return coverage_late(&window->coverage);
    if (loss == LOSS_UNPROBED)
        return coverage_unprobed(&window->coverage);
    return loss == LOSS_SKIPPED ? programs_skipped(&window->programs) : window->losses[loss];
}

void window_read_gauges(const struct window *window, struct gauge gauges[GAUGES])
{
    memcpy(gauges, window->tables.globals->gauges, GAUGES * sizeof(*gauges));
    gauges[GAUGE_OF_KIND + KIND_MMAP] = window->mappings.gauges[GAUGE_OF_KIND + KIND_MMAP];
}

static void announce(struct window *window)
{
    static const char *const verbs[PHASE_COUNT] = {"", "opened", "settled", "closed"};
    const struct globals *globals = window->tables.globals;
    struct news *news = &window->engine->news;

    while (window->announced < window_phase(window)) {
        enum phase phase = ++window->announced;

        if (globals->trigger[phase] && globals->entered[phase])
            news_say(news, "the window %s at %s", verbs[phase],
                     window->coverage.triggers.items[globals->trigger[phase] - 1]);
    }
    for (int loss = 0; loss < ALL_LOSSES; loss++) {
        const struct loss_text *text = &loss_texts[loss];

        if (text->urgent && !(window->losses_announced >> loss & 1) &&
            window_losses(window, loss)) {
            window->losses_announced |= 1 << loss;
            news_say(news, "warning: some %s; %s", text->what, text->remedy);
        }
    }
}

int window_tick(struct window *window)
{
    const struct globals *globals = window->tables.globals;
    uint64_t opened = globals->entered[PHASE_RECORDING], now = kernel_now();

    announce(window);
    if (!window->attached)
        return -1;
    if (now - window->resident_time > RESIDENT_PERIOD_NS) {
        watch_main_threads(window);
        measure_resident(window);
    }

    if (now - window->verified_time > VERIFY_PERIOD_NS) {
        coverage_verify(&window->coverage);
        window->verified_time = now;
    }

    int longest = bystanders_relieve(&window->bystanders, &window->coverage) ? SHORT_TICK_MS
                                                                             : LONGEST_TICK_MS;

    if (!opened || (window->target_ended && window->engine->options->children != CHILDREN_ALL))
        return longest;
    struct gauge gauges[GAUGES];

    window_read_gauges(window, gauges);

    uint64_t wait = timeline_sample(&window->timeline, gauges, now - MIN(opened, now));

    return MIN(wait / NS_PER_MS + 1, (uint64_t)longest);
}
