#include "capture/bystanders.h"

#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "capture/kernel.h"

/* Most children call exec or exit before this, and need nothing. */
enum {
    GRACE_NS = 20 * NS_PER_MS
};

static void announce(struct bystanders *bystanders, const struct coverage *coverage,
                     const struct process *parent)
{
    if (coverage->tracker->library->options->children == CHILDREN_NONE)
        return;
    bystanders->unasked++;
    news_say_once(coverage->news,
                  "pid %d (%s) has child processes, which are left out; add --follow-children to "
                  "trace them too",
                  parent->pid, parent->image->name);
}

void bystanders_announce(struct bystanders *bystanders, const struct coverage *coverage)
{
    struct tracker *tracker = coverage->tracker;
    AUTO_VEC pid_list family = {0};

    if (tracker->follow_children)
        return;
    vec_each (process, &tracker->processes)
        vec_push(&family, process->pid);
    proc_add_descendants(&family);
    vec_each (pid, &family) {
        const struct process *parent = tracker_find(tracker, proc_status(*pid, "PPid"));

        if (parent && !tracker_find(tracker, *pid) && proc_live_thread(*pid))
            announce(bystanders, coverage, parent);
    }
}

static pid_t *find(const struct bystanders *bystanders, pid_t pid)
{
    vec_each (patched, &bystanders->patched)
        if (*patched == pid)
            return patched;
    return NULL;
}

void bystanders_note_change(struct bystanders *bystanders, const struct coverage *coverage,
                            const struct change *change)
{
    pid_t *known = change->what == CHANGE_EXEC ? find(bystanders, change->pid) : NULL;

    if (known)
        *known = bystanders->patched.items[--bystanders->patched.count];
    if (change->what != CHANGE_FORK || coverage->tracker->follow_children)
        return;
    const struct process *parent = tracker_find(coverage->tracker, change->parent);

    if (parent)
        announce(bystanders, coverage, parent);
    /* From a tracefs event's, the kernel frees a process by itself. */
    if (!coverage->probes.multi || !(parent || find(bystanders, change->parent)))
        return;
    if (!bystanders->patched.count)
        bystanders->due = change->time + GRACE_NS;
    vec_push(&bystanders->patched, change->pid);
}

static int place_all(struct probes *probes, const struct coverage *coverage, pid_t pid)
{
    struct error gone;

    map_each (entry, &coverage->sets)
        if (probes_place(probes, (const struct probe_set *)entry->value, pid, &gone))
            return -1;
    return 0;
}

static void *remove_all(void *probes)
{
    probes_deinit(probes);
    return NULL;
}

/*
 * When a probe goes, the kernel mends its place in every process that no other probe is for. So we
 * probe one of them for a moment. The going is slow, and gets a thread.
 */
static void sweep(struct bystanders *bystanders, const struct coverage *coverage)
{
    struct error none;

    probes_init(&bystanders->sweep, coverage->probes.program, true, false, &none);
    vec_each (pid, &bystanders->patched)
        if (place_all(&bystanders->sweep, coverage, *pid) == 0)
            break;
    bystanders->sweeping = thread_start(&bystanders->closer, remove_all, &bystanders->sweep) == 0;
    if (!bystanders->sweeping)
        remove_all(&bystanders->sweep);
}

bool bystanders_relieve(struct bystanders *bystanders, const struct coverage *coverage)
{
    if (bystanders->sweeping)
        bystanders->sweeping = pthread_tryjoin_np(bystanders->closer, NULL);
    if (bystanders->sweeping || kernel_now() < bystanders->due)
        return bystanders->patched.count;
    /* A target that has just lost its main thread would be mended too. */
    if (bystanders->patched.count && coverage->probes.multi &&
        !tracker_lacks_a_main_thread(coverage->tracker))
        sweep(bystanders, coverage);
    bystanders->patched.count = 0;
    return false;
}

void bystanders_deinit(struct bystanders *bystanders)
{
    if (bystanders->sweeping)
        pthread_join(bystanders->closer, NULL);
    bystanders->sweeping = false;
    vec_deinit(&bystanders->patched);
}
