#include "capture/spaces.h"

#include <bpf/bpf.h>

/* What exec has freed stays in the table of blocks, unless it is worth a search. */
enum {
    PURGE_BYTES = 256 << 10
};

static void add_space(struct window *window, uint32_t number, pid_t pid, uint64_t time)
{
    if (number >= window->spaces.count)
        vec_grow(&window->spaces, number + 1 - window->spaces.count);
    window->spaces.items[number] = (struct window_space){.pid = pid, .since = time};
    vec_push(&window->live_spaces, number);
}

struct purge {
    uint32_t space;
    VEC(uint64_t) keys;
};

static void collect_key(uint64_t key, const void *value, void *context)
{
    struct purge *purge = context;

    (void)value;
    if ((key & ~POOL_TAG) >> 47 == purge->space)
        vec_push(&purge->keys, key);
}

static void purge_blocks(struct window *window, uint32_t space)
{
    struct purge purge = {.space = space};
    struct error ignored;

    tables_each(&window->tables, TABLE_BLOCKS, collect_key, &purge, &ignored);
    vec_each (key, &purge.keys)
        bpf_map_delete_elem(window->tables.fds[TABLE_BLOCKS], key);
    vec_deinit(&purge.keys);
}

void spaces_take_event(struct window *window, const struct space_event *event)
{
    struct process *process = tracker_find(&window->engine->tracker, event->pid);
    const struct space *old = &window->tables.spaces[event->replaces];

    add_space(window, event->event.space, event->pid, event->event.time);
    if (process)
        process->space = event->event.space;
    if (process && event->new_leader)
        coverage_note_new_leader(&window->coverage, process);
    if (old->emptied && old->live > PURGE_BYTES)
        purge_blocks(window, event->replaces);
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
