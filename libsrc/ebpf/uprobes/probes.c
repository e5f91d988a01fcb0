#include "ebpf/uprobes/probes.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/thread.h"
#include "ebpf/running_kernel.h"
#include "ebpf/uprobes/multi_link.h"
#include "ebpf/uprobes/probe_events.h"
#include "ebpf/uprobes/tracefs.h"
#include "process/procfs.h"

enum {
    CLOSING_THREADS = 15
};

int probes_init(struct probes *probes, int program, bool multi, bool follow_children,
                struct error *err)
{
    *probes = (struct probes){
        .program = program, .multi = multi, .follow_children = follow_children, .tracefs = -1};
    if (multi)
        return 0;
    probes->tracefs = tracefs_open();
    if (probes->tracefs < 0)
        return fail_in_kernel(err, "mount tracefs");
    probes->name = hash_number(kernel_now() ^ (uint64_t)getpid() << 40);
    probes->grandchildren_inherit = probe_events_need_no_pins();
    return 0;
}

struct closing {
    const int *fds;
    size_t count;
    atomic_size_t next;
};

static void *close_some(void *context)
{
    struct closing *closing = context;

    for (size_t i; (i = closing->next++) < closing->count;)
        close(closing->fds[i]);
    return NULL;
}

/* Each close waits for an RCU grace period, which they can share. */
static void close_together(const int *fds, size_t count)
{
    struct closing closing = {.fds = fds, .count = count};
    pthread_t threads[CLOSING_THREADS];
    size_t started = 0;

    while (started + 1 < MIN(count, CLOSING_THREADS) &&
           thread_start(&threads[started], close_some, &closing) == 0)
        started++;
    close_some(&closing);
    while (started)
        pthread_join(threads[--started], NULL);
}

void probes_deinit(struct probes *probes)
{
    close_together(probes->fds.items, probes->fds.count);
    if (probes->tracefs >= 0) {
        tracefs_sweep(probes->tracefs);
        close(probes->tracefs);
    }
    map_each (pin, &probes->pins)
        close(pin->value);
    map_deinit(&probes->pins);
    vec_deinit(&probes->fds);
    vec_deinit(&probes->set_ids);
    vec_deinit(&probes->events);
    map_deinit(&probes->placed);
    *probes = (struct probes){.tracefs = -1};
}

static uint64_t placement(uint32_t set, pid_t pid)
{
    return (uint64_t)set << 32 | (uint32_t)pid;
}

bool probes_placed(const struct probes *probes, const struct probe_set *set, pid_t pid)
{
    return map_find(&probes->placed, placement(set->id, pid));
}

static int place_link(struct probes *probes, const struct probe_set *set, pid_t pid, bool on_return)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", set->file_fd);
    AUTO_VEC VEC(uint64_t) offsets = {0}, cookies = {0};

    vec_each (probe, &set->probes) {
        if (probe->on_return == on_return) {
            vec_push(&offsets, probe->offset);
            vec_push(&cookies, probe->cookie);
        }
    }
    if (!offsets.count)
        return 0;
    int fd = multi_link_create(&(struct multi_link){probes->program, pid, path, offsets.items,
                                                    cookies.items, offsets.count, on_return});

    if (fd < 0)
        return -1;
    vec_push(&probes->fds, fd);
    return 0;
}

/* Returns first: an entry with no return would leave its call pending. */
static int place_links(struct probes *probes, const struct probe_set *set, pid_t pid)
{
    return place_link(probes, set, pid, true) ?: place_link(probes, set, pid, false);
}

static int explain_failure(struct error *err)
{
    if (errno != EINVAL)
        return fail_in_kernel(err, "attach uprobes");
    return fail(err, "cannot attach uprobes: %m; another tracer, such as bcc's memleak, may hold "
                     "the same place (see dmesg): stop it");
}

int probes_place(struct probes *probes, const struct probe_set *set, pid_t pid, struct error *err)
{
    bool known = false;

    if (!set->probes.count || probes_placed(probes, set, pid))
        return 0;
    /* The kernel would take a link, and insert no probe. */
    if (probes->multi && proc_live_thread(pid) != pid)
        return fail(err, "cannot attach uprobes: the main thread of pid %d has exited", pid);
    if (probes->multi ? place_links(probes, set, pid) : probe_events_place(probes, set, pid))
        return explain_failure(err);
    *map_insert(&probes->placed, placement(set->id, pid), NULL) = kernel_now();
    vec_each (id, &probes->set_ids)
        known |= *id == set->id;
    if (!known) {
        vec_push(&probes->set_ids, set->id);
        probes->count += set->probes.count;
    }
    return 0;
}

void probes_inherit(struct probes *probes, pid_t parent, pid_t child, uint64_t time)
{
    probes_forget(probes, child);
    vec_each (id, &probes->set_ids) {
        const uint64_t *since = map_find(&probes->placed, placement(*id, parent));

        if (since && *since < time)
            *map_insert(&probes->placed, placement(*id, child), NULL) = time;
    }
}

void probes_forget(struct probes *probes, pid_t pid)
{
    vec_each (id, &probes->set_ids)
        map_remove(&probes->placed, placement(*id, pid));
}
