#include "ebpf/uprobes/probe_events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ebpf/uprobes/tracefs.h"
#include "process/procfs.h"

enum {
    THREAD_PASSES = 4
};

/* These make the kernel keep an inherited event with its task (Linux 6.12). */
#define SAMPLE_BY_TASK (PERF_SAMPLE_READ | PERF_SAMPLE_TID)

static int open_event(struct perf_event_attr attributes, pid_t tid)
{
    attributes.size = sizeof(attributes);
    attributes.sample_period = 1;
    return syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static const struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_DUMMY};

bool probe_events_need_no_pins(void)
{
    struct perf_event_attr attributes = dummy;

    attributes.inherit = 1;
    attributes.sample_type = SAMPLE_BY_TASK;

    AUTO_CLOSE int fd = open_event(attributes, 0);

    return fd >= 0;
}

bool probe_events_pin(struct probes *probes, pid_t tid)
{
    if (probes->grandchildren_inherit || map_find(&probes->pins, tid))
        return true;
    int fd = open_event(dummy, tid);

    if (fd >= 0)
        *map_insert(&probes->pins, tid, NULL) = fd;
    return fd >= 0;
}

void probe_events_unpin(struct probes *probes, pid_t tid)
{
    const uint64_t *fd = map_find(&probes->pins, tid);

    if (fd)
        close(*fd);
    map_remove(&probes->pins, tid);
}

/* Closing an event is slow, so probes that mean the same share one. Gives its id, or -1. */
static int define_event(struct probes *probes, const struct probe_set *set,
                        const struct probe *first, int list)
{
    AUTO_FREE char *name = xasprintf(TRACEFS_GROUP "/p%" PRIx64, probes->name++);
    AUTO_FREE char *path = xasprintf("events/%s/id", name);

    vec_each (probe, &set->probes)
        if (probe->cookie == first->cookie && probe->on_return == first->on_return &&
            dprintf(list, "%c:%s /proc/self/fd/%d:0x%" PRIx64 "\n", probe->on_return ? 'r' : 'p',
                    name, set->file_fd, probe->offset) < 0)
            return -1;

    AUTO_FREE char *id = tracefs_read(probes->tracefs, path);

    return id ? atoi(id) : -1;
}

/* Through an event that is not inherited, or the first child's exit would detach the program. */
static int attach_program(struct probes *probes, int tracepoint, uint64_t cookie, pid_t pid)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT, .config = tracepoint};
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    pid_t tid = proc_live_thread(pid);

    errno = ESRCH;
    AUTO_CLOSE int event = tid ? open_event(attributes, tid) : -1;
    int link = event < 0 ? -1 : bpf_link_create(probes->program, event, BPF_PERF_EVENT, &options);

    if (link >= 0)
        vec_push(&probes->fds, link);
    return link < 0 ? -1 : 0;
}

static bool first_of_its_event(const struct probe_set *set, const struct probe *probe)
{
    for (const struct probe *other = set->probes.items; other < probe; other++)
        if (other->cookie == probe->cookie && other->on_return == probe->on_return)
            return false;
    return true;
}

/* Goes on from where an earlier attempt ended, if its process left in the middle. */
static int define_set(struct probes *probes, const struct probe_set *set, pid_t pid)
{
    AUTO_CLOSE int list = tracefs_lock_uprobes(probes->tracefs);
    size_t defined = 0, seen = 0;

    vec_each (event, &probes->events)
        defined += event->set == set->id;
    vec_each (probe, &set->probes) {
        if (!first_of_its_event(set, probe) || seen++ < defined)
            continue;
        int tracepoint = list < 0 ? -1 : define_event(probes, set, probe, list);

        if (tracepoint < 0 || attach_program(probes, tracepoint, probe->cookie, pid))
            return -1;
        vec_push(&probes->events, (struct defined_event){set->id, tracepoint});
    }
    return 0;
}

static int cover_thread(struct probes *probes, const struct probe_set *set, pid_t tid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT,
        .inherit = 1,
        .inherit_thread = !probes->follow_children,
        .sample_type = probes->grandchildren_inherit ? SAMPLE_BY_TASK : 0,
    };

    probe_events_pin(probes, tid);
    vec_each (event, &probes->events) {
        if (event->set != set->id)
            continue;
        attributes.config = event->tracepoint;

        int fd = open_event(attributes, tid);

        if (fd < 0)
            return errno == ESRCH ? 0 : -1;
        vec_push(&probes->fds, fd);
    }
    return 0;
}

/* A thread that is born meanwhile may have inherited nothing. */
static int cover_threads(struct probes *probes, const struct probe_set *set, pid_t pid)
{
    CLEANUP(map_deinit) struct map covered = {0};
    bool changed = true;

    for (int pass = 0; pass < THREAD_PASSES && changed; pass++) {
        AUTO_VEC pid_list threads = {0};

        changed = false;
        proc_threads(pid, &threads);
        vec_each (tid, &threads) {
            bool added;

            map_insert(&covered, *tid, &added);
            if (added && cover_thread(probes, set, *tid))
                return -1;
            changed |= added;
        }
    }
    return 0;
}

int probe_events_place(struct probes *probes, const struct probe_set *set, pid_t pid)
{
    return define_set(probes, set, pid) ?: cover_threads(probes, set, pid);
}
