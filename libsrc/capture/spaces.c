#include "capture/spaces.h"

#include <bpf/bpf.h>
#include <sys/wait.h>

/* The blocks of ended spaces stay in the table until they fill this part of it. */
enum {
    PURGE_AT_ONE_IN = 16
};

static void add_space(struct window *window, uint32_t number, pid_t pid, uint64_t time)
{
    if (number >= window->spaces.count)
        vec_grow(&window->spaces, number + 1 - window->spaces.count);
    window->spaces.items[number] = (struct window_space){.pid = pid, .since = time};

    vec_push(&window->live_spaces, number);
}

struct purge {
    const struct window *window;
    VEC(uint64_t) keys;
};

static void collect_key(uint64_t key, const void *value, void *context)
{
    struct purge *purge = context;
    uint32_t space = (key & ~POOL_TAG) >> ARCH_ADDRESS_BITS;

    (void)value;
    if (space < purge->window->spaces.count && purge->window->spaces.items[space].ended)
        vec_push(&purge->keys, key);
}

static void purge_blocks(struct window *window)
{
    struct purge purge = {window, {0}};
    struct error ignored;

    tables_each(&window->tables, TABLE_BLOCKS, collect_key, &purge, &ignored);
    bpf_map_delete_batch(window->tables.fds[TABLE_BLOCKS], purge.keys.items,
                         &(uint32_t){purge.keys.count}, NULL);
    vec_deinit(&purge.keys);
    window->dead_blocks = 0;
}

static void end_space(struct window *window, uint32_t number, uint64_t time)
{
    if (number >= window->spaces.count)
        return;
    window->spaces.items[number].ended = time;
    window->dead_blocks += window->tables.spaces[number].share.blocks;
    /* Once the target has exited, they are the result. */
    if (!window->target_ended &&
        window->dead_blocks > window->engine->options->max_allocations / PURGE_AT_ONE_IN)
        purge_blocks(window);
}

void spaces_take_event(struct window *window, const struct space_event *event)
{
    struct process *process = tracker_find(&window->engine->tracker, event->pid);

    add_space(window, event->event.space, event->pid, event->event.time);
    if (event->replaces)
        resident_note_exec(&window->resident, event->event.space);
    if (window->tables.spaces[event->replaces].share.ended[0])
        end_space(window, event->replaces, event->event.time);
    if (!process)
        return;
    process->space = event->event.space;
    window->spaces.items[process->space].is_root = process->is_root;
    process->covered_version = 0;
    if (event->new_leader)
        coverage_note_new_leader(&window->coverage, process);
    if (event->lost_events)
        coverage_note_lost_events(&window->coverage, process);
}

void spaces_take_exit(struct window *window, const struct exit_event *event)
{
    if (event->event.space >= window->spaces.count)
        return;

    struct window_space *space = &window->spaces.items[event->event.space];

    space->exited = true;
    if (space->is_root && --window->roots_alive == 0) {
        window->target_ended = event->event.time;
        window->target_killed = WIFSIGNALED(event->wait_status);
    }
    end_space(window, event->event.space, event->event.time);
}

/* For a process that was there before BPF could see it born. */
static void adopt(struct window *window, struct process *process)
{
    struct tables *tables = &window->tables;
    int fd = tables->fds[TABLE_PROCESSES];
    uint32_t number;

    if (process->exiting || bpf_map_lookup_elem(fd, &process->pid, &number) == 0)
        return;
    uint64_t used = __atomic_add_fetch(&tables->globals->spaces_used, 1, __ATOMIC_SEQ_CST);

    if (used >= tables->capacity[TABLE_SPACES])
        return;
    number = used;
    tables->spaces[number] =
        (struct space){.version = hash_mix(number, kernel_now()), .code = number};
    if (bpf_map_update_elem(fd, &process->pid, &number, BPF_NOEXIST) == 0) {
        add_space(window, number, process->pid, kernel_now());
        process->space = number;
        window->spaces.items[number].is_root = process->is_root;
        window->spaces.items[number].is_stub = process->is_stub;
        window->roots_alive += process->is_root;
    }
}

/* True if BPF may now trust all of the space's ranges. */
static bool publish(struct window *window, uint32_t number, const struct process *process)
{
    struct window_space *ours = &window->spaces.items[number];
    struct space *shared = &window->tables.spaces[number];
    uint64_t seen = ours->version_seen;
    bool stale = code_publish(&ours->code, process->is_stub ? NULL : process->image, number,
                              window->tables.fds[TABLE_CODE], &window->engine->rules);

    shared->has_sampler = coverage_uses_sampler(&window->coverage, process);
    /* A child stops sharing its parent's ranges, and its part of the cache. */
    if (__atomic_exchange_n(&shared->code, number, __ATOMIC_SEQ_CST) != number || stale) {
        uint64_t fresh = hash_mix(number, kernel_now());

        if (__atomic_exchange_n(&shared->version, fresh, __ATOMIC_SEQ_CST) == seen)
            seen = ours->version_seen = fresh;
    }
    __atomic_store_n(&shared->synced, seen, __ATOMIC_SEQ_CST);
    return shared->version == seen;
}

bool spaces_update(struct window *window)
{
    struct tracker *tracker = &window->engine->tracker;
    bool synced = true;

    vec_each (process, &tracker->processes)
        if (!process->space)
            adopt(window, process);
    /* Children first: until then they go by their parent's ranges. */
    for (size_t i = window->live_spaces.count; i--;) {
        uint32_t *number = &window->live_spaces.items[i];
        struct window_space *space = &window->spaces.items[*number];
        const struct process *process = tracker_find(tracker, space->pid);

        if (process && process->space == *number) {
            synced &= publish(window, *number, process);
            continue;
        }
        code_publish(&space->code, NULL, *number, window->tables.fds[TABLE_CODE], NULL);
        /* In case it left before BPF could see that. */
        if (!process && !proc_live_thread(space->pid))
            bpf_map_delete_elem(window->tables.fds[TABLE_PROCESSES], &space->pid);
        memmove(number, number + 1, (--window->live_spaces.count - i) * sizeof(*number));
    }
    return !synced;
}

struct process_image *spaces_image(const struct window *window, uint32_t space, uint64_t time)
{
    if (space >= window->spaces.count || !window->spaces.items[space].pid)
        return NULL;
    return tracker_image(&window->engine->tracker, window->spaces.items[space].pid, time);
}
