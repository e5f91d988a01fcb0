#include "ebpf/uprobes/untraced_children.h"

#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "ebpf/running_kernel.h"
#include "source/diagnosis.h"

/* Most children call exec or exit before this, and need nothing. */
enum {
    GRACE_NS = 20 * NS_PER_MS
};

static pid_t *find(const struct untraced_children *untraced, pid_t pid)
{
    vec_each (patched, &untraced->patched)
        if (*patched == pid)
            return patched;
    return NULL;
}

size_t untraced_children_note(struct untraced_children *untraced, const struct coverage *coverage,
                              const struct change *change)
{
    pid_t *known = change->what == CHANGE_EXEC ? find(untraced, change->pid) : NULL;

    if (known)
        *known = untraced->patched.items[--untraced->patched.count];
    if (change->what != CHANGE_FORK || coverage->tracker->follow_children)
        return 0;

    const struct process *parent = tracker_find(coverage->tracker, change->parent);

    /* With tracefs events, the kernel removes a child's inherited breakpoints at their first hit.
     */
    if (coverage->probes.multi && (parent || find(untraced, change->parent))) {
        if (!untraced->patched.count)
            untraced->due = change->time + GRACE_NS;
        vec_push(&untraced->patched, change->pid);
    }
    return parent && diagnose_left_out(coverage->tracker, coverage->notices, parent->image);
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
 * probe one of them for a moment. Detaching takes up to 100 ms, so it runs on its own thread.
 */
static void sweep(struct untraced_children *untraced, const struct coverage *coverage)
{
    struct error none;

    probes_init(&untraced->sweep, coverage->probes.program, true, false, &none);
    vec_each (pid, &untraced->patched)
        if (place_all(&untraced->sweep, coverage, *pid) == 0)
            break;
    untraced->sweeping = thread_start(&untraced->closer, remove_all, &untraced->sweep) == 0;
    if (!untraced->sweeping)
        remove_all(&untraced->sweep);
}

bool untraced_children_mend(struct untraced_children *untraced, const struct coverage *coverage)
{
    if (untraced->sweeping)
        untraced->sweeping = pthread_tryjoin_np(untraced->closer, NULL);
    if (untraced->sweeping || kernel_now() < untraced->due)
        return untraced->patched.count;
    /* A target that has just lost its main thread would be mended too. */
    if (untraced->patched.count && coverage->probes.multi &&
        !tracker_lacks_a_main_thread(coverage->tracker))
        sweep(untraced, coverage);
    untraced->patched.count = 0;
    return false;
}

void untraced_children_deinit(struct untraced_children *untraced)
{
    if (untraced->sweeping)
        pthread_join(untraced->closer, NULL);
    untraced->sweeping = false;
    vec_deinit(&untraced->patched);
}
