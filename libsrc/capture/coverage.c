#include "capture/coverage.h"

#include <elf.h>
#include <errno.h>

#include "capture/diagnosis.h"
#include "capture/kernel.h"
#include "capture/probe_events.h"
#include "capture/probe_sets.h"

void coverage_init(struct coverage *coverage, struct tracker *tracker, struct news *news)
{
    *coverage = (struct coverage){.tracker = tracker, .news = news};
}

void coverage_close(struct coverage *coverage)
{
    if (coverage->is_open)
        probes_deinit(&coverage->probes);
    coverage->is_open = false;
}

void coverage_deinit(struct coverage *coverage)
{
    coverage_close(coverage);
    map_each (entry, &coverage->sets)
        probe_set_destroy((struct probe_set *)entry->value);
    vec_each (name, &coverage->triggers)
        free(*name);
    vec_deinit(&coverage->triggers);
    map_deinit(&coverage->sets);
    map_deinit(&coverage->late);
    map_deinit(&coverage->sampled);
    map_deinit(&coverage->judged);
}

static void take_stock(struct coverage *coverage, struct binary *binary)
{
    const struct module_sites *sites = binary_sites(coverage->tracker->library, binary);

    vec_each (problem, &sites->problems)
        news_say_once(coverage->news, "warning: %s", *problem);
    coverage->unprobed += sites->problems.count;
    coverage->heap_missing &= !sites->allocator && !sites->customs_found;
    coverage->customs_missing &= ~sites->customs_found;
    if (sites->is_go)
        news_say_once(
            coverage->news,
            "warning: %s is Go, whose own heap cannot be probed; only its C code is traced",
            binary->path);
}

static const struct probe_set *find_set(struct coverage *coverage, struct binary *binary,
                                        int purpose)
{
    uint64_t *entry = map_insert(&coverage->sets, binary->id * PURPOSES + purpose, NULL);
    int trigger = purpose - PURPOSE_WRAPPED;

    if (!*entry) {
        *entry =
            (uintptr_t)probe_set_create(coverage->tracker->library, binary, purpose,
                                        trigger > 0 ? coverage->triggers.items[trigger - 1] : NULL);
        if (purpose == PURPOSE_ALWAYS)
            take_stock(coverage, binary);
    }
    return (const struct probe_set *)*entry;
}

bool coverage_uses_sampler(const struct coverage *coverage, const struct process *process)
{
    const uint64_t *sampled = map_find(&coverage->sampled, process->pid);

    return sampled && *sampled;
}

static int place(struct coverage *coverage, const struct probe_set *set, pid_t pid, bool recording,
                 struct error *err)
{
    struct error ignored;

    if (!set->probes.count || probes_placed(&coverage->probes, set, pid))
        return 0;
    if (recording && probe_set_has_allocator(set))
        ++*map_insert(&coverage->late, pid, NULL);
    /* So that the next child to run the same program has them from its birth. */
    if (coverage->tracker->follow_children)
        vec_each (other, &coverage->tracker->processes)
            if (other->pid != pid && !other->exiting)
                probes_place(&coverage->probes, set, other->pid, &ignored);
    if (probes_place(&coverage->probes, set, pid, err) == 0 || !proc_live_thread(pid))
        return 0;
    return -1;
}

/* A program that will get no libraries must have an allocator of its own. */
static void judge_program(struct coverage *coverage, const struct process_image *image)
{
    struct library *library = coverage->tracker->library;
    const struct capture_options *options = library->options;
    struct error err;
    bool added = false;

    /* With -O or a prefix, programs that have neither are left out on purpose. */
    if (image->program && !options->kernel_kinds && !options->object && !options->symbols_prefix)
        map_insert(&coverage->judged, image->program->id, &added);
    if (!added || (binary_is_dynamic(image->program) ? diagnose_program(image, &err)
                                                     : diagnose_image(library, image, &err)) == 0)
        return;
    news_say_once(coverage->news, "warning: %s", err.message);
    coverage->unprobed++;
}

static int cover(struct coverage *coverage, struct process *process, bool recording,
                 struct error *err)
{
    struct library *library = coverage->tracker->library;
    bool sampled = library->options->sample_bytes && diagnose_sampler(library, process->image);
    int status = 0;

    judge_program(coverage, process->image);
    process->covered_version = process->image->version;
    *map_insert(&coverage->sampled, process->pid, NULL) = sampled;
    vec_each (mapping, &process->image->mappings) {
        struct binary *binary = mapping->binary;

        if (!binary || !binary->module || (!sampled && binary_sites(library, binary)->is_sampler))
            continue;
        for (size_t purpose = 0; purpose <= PURPOSE_WRAPPED + coverage->triggers.count; purpose++) {
            if ((purpose == PURPOSE_WRAPPED && sampled) ||
                place(coverage, find_set(coverage, binary, purpose), process->pid, recording,
                      err) == 0)
                continue;
            error_prefix(err, "%s", binary->path);
            status = -1;
        }
    }
    process->pinned_at = process->pinned_at ?: kernel_now();
    return status;
}

static int cover_all(struct coverage *coverage, struct error *err)
{
    vec_each (process, &coverage->tracker->processes)
        if (cover(coverage, process, false, err))
            return -1;
    return 0;
}

int coverage_open(struct coverage *coverage, int program, bool multi, struct error *err)
{
    const struct library *library = coverage->tracker->library;

    if (program < 0)
        return 0;
    if ((!library->options->kernel_kinds &&
         diagnose_targets(coverage->tracker, coverage->news, err)) ||
        probes_init(&coverage->probes, program, multi, coverage->tracker->follow_children, err))
        return -1;
    coverage->is_open = true;
    coverage->heap_missing = !library->options->kernel_kinds;
    for (size_t i = 0; coverage->heap_missing && i < library->customs.count; i++)
        coverage->customs_missing |= 1ULL << i;
    return cover_all(coverage, err);
}

void coverage_switch(struct coverage *coverage, int program)
{
    struct probes links = coverage->probes;
    struct error err = {"cannot load the BPF program again"};

    /* For a moment each hit comes twice, and the second changes nothing. */
    if (probes_init(&coverage->probes, program, false, false, &err) == 0 && program >= 0 &&
        cover_all(coverage, &err) == 0) {
        probes_deinit(&links);
        return;
    }
    probes_deinit(&coverage->probes);
    coverage->probes = links;
    news_say_once(coverage->news, "warning: the main thread has exited, and probes may be lost: %s",
                  err.message);
    coverage->unprobed++;
}

void coverage_update(struct coverage *coverage, bool recording)
{
    struct error err;

    vec_each (process, &coverage->tracker->processes) {
        if (coverage->is_open && process->covered_version != process->image->version &&
            cover(coverage, process, recording, &err)) {
            news_say_once(coverage->news, "warning: %s", err.message);
            coverage->unprobed++;
        }
    }
}

int coverage_add_trigger(struct coverage *coverage, const char *function, struct error *err)
{
    size_t number = 1, found = 0;

    if (!coverage->is_open)
        return fail(err, "--at names a function of the target; attach to a process or launch one");
    while (number <= coverage->triggers.count &&
           strcmp(coverage->triggers.items[number - 1], function) != 0)
        number++;
    if (PURPOSE_WRAPPED + number >= PURPOSES)
        return fail(err, "one window can have %zu functions for --at; open another", number - 1);
    if (number > coverage->triggers.count)
        vec_push(&coverage->triggers, xstrdup(function));
    if (cover_all(coverage, err))
        return -1;
    map_each (entry, &coverage->sets)
        if (entry->key % PURPOSES == PURPOSE_WRAPPED + number)
            found += ((const struct probe_set *)entry->value)->probes.count;
    if (found)
        return number;
    if (diagnose_may_change(coverage->tracker)) {
        news_say(coverage->news, "warning: so far, the target has no function '%s'", function);
        return number;
    }
    return fail(err,
                "the target has no function '%s'; check the name (Tab completes it), and that it "
                "is neither inlined nor stripped",
                function);
}

void coverage_note_fork(struct coverage *coverage, struct process *child)
{
    const struct process *parent = tracker_find(coverage->tracker, child->parent);

    if (!coverage->is_open || !parent)
        return;
    probes_inherit(&coverage->probes, parent->pid, child->pid, child->since);
    /* Where the kernel needs pins, a child born before its parent had one may have no probes. */
    if (!coverage->probes.grandchildren_inherit &&
        (!parent->pinned_at || parent->pinned_at > child->since))
        probes_forget(&coverage->probes, child->pid);
    child->pinned_at = probe_events_pin(&coverage->probes, child->pid) ? kernel_now() : UINT64_MAX;
}

/* A later hold cannot make up for what the image before has missed. */
static void end_image(struct coverage *coverage, pid_t pid)
{
    coverage->earlier_late += *map_insert(&coverage->late, pid, NULL);
    map_remove(&coverage->late, pid);
}

void coverage_note_exit(struct coverage *coverage, pid_t pid)
{
    end_image(coverage, pid);
    if (coverage->is_open)
        probe_events_unpin(&coverage->probes, pid);
}

void coverage_note_exec(struct coverage *coverage, struct process *process)
{
    end_image(coverage, process->pid);
    /* The kernel drops the events of a process that gains privileges. */
    if (coverage->is_open && !coverage->probes.multi && proc_auxv(process->pid, AT_SECURE))
        probes_forget(&coverage->probes, process->pid);
}

void coverage_note_new_leader(struct coverage *coverage, struct process *process)
{
    if (coverage->is_open && coverage->probes.multi) {
        probes_forget(&coverage->probes, process->pid);
        process->covered_version = 0;
    }
}

void coverage_note_held(struct coverage *coverage, pid_t pid)
{
    map_remove(&coverage->late, pid);
}

uint64_t coverage_late(const struct coverage *coverage)
{
    uint64_t late = coverage->earlier_late;

    map_each (entry, &coverage->late)
        late += entry->value;
    return late;
}

uint64_t coverage_unprobed(const struct coverage *coverage)
{
    return coverage->unprobed + coverage->heap_missing +
           __builtin_popcountll(coverage->customs_missing);
}
