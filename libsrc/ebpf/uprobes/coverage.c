#include "ebpf/uprobes/coverage.h"

#include <elf.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "ebpf/uprobes/breakpoints.h"
#include "ebpf/uprobes/probe_events.h"
#include "ebpf/uprobes/probe_sets.h"
#include "source/diagnosis.h"

static struct covered_process *covered(struct coverage *coverage, pid_t pid)
{
    uint64_t *entry = map_insert(&coverage->processes, pid, NULL);

    *entry = *entry ?: (uintptr_t)xcalloc(1, sizeof(struct covered_process));
    return (struct covered_process *)*entry;
}

static void forget_process(struct coverage *coverage, pid_t pid)
{
    coverage->earlier_late += covered(coverage, pid)->late;
    free(covered(coverage, pid));
    map_remove(&coverage->processes, pid);
    if (coverage->is_open) {
        probe_events_unpin(&coverage->probes, pid);
        probes_forget(&coverage->probes, pid);
    }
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
    map_each (entry, &coverage->processes)
        free((void *)entry->value);
    map_deinit(&coverage->processes);
    map_deinit(&coverage->judged);
    map_deinit(&coverage->displaced);
}

static void take_stock(struct coverage *coverage, struct binary *binary)
{
    const struct module_sites *sites = binary_sites(coverage->tracker->binaries, binary);

    vec_each (problem, &sites->problems)
        notices_say_once(coverage->notices, "warning: %s", *problem);
    coverage->unprobed += sites->problems.count;
    if (sites->uncounted) {
        notices_say_once(coverage->notices, "warning: %s", sites->uncounted);
        coverage->unprobed++;
    }
    coverage->heap_missing &= !sites->allocator && !sites->customs_found;
    coverage->customs_missing &= ~sites->customs_found;
    if (sites->is_go)
        notices_say_once(
            coverage->notices,
            "warning: %s is Go, whose own heap cannot be probed; only its C code is traced",
            binary->path);
}

static const struct probe_set *find_set(struct coverage *coverage, struct binary *binary,
                                        int purpose)
{
    uint64_t *entry = map_insert(&coverage->sets, binary->id * PURPOSES + purpose, NULL);

    if (!*entry) {
        *entry =
            (uintptr_t)probe_set_create(coverage->tracker->binaries, binary, purpose,
                                        purpose ? coverage->triggers.items[purpose - 1] : NULL);
        if (purpose == PURPOSE_ALWAYS)
            take_stock(coverage, binary);
    }
    binary->has_probes |= ((const struct probe_set *)*entry)->probes.count > 0;
    return (const struct probe_set *)*entry;
}

static void report_displaced(struct coverage *coverage, const struct probe_set *set,
                             const struct process_image *image, const struct mapping *mapping,
                             const char *cause)
{
    bool added;

    map_insert(&coverage->displaced, (uint64_t)set->id << 32 | (uint32_t)image->pid, &added);
    if (added)
        notices_say_once(coverage->notices, "warning: calls into %s may be missed in %s: %s",
                         base_name(mapping->binary->path), image->name, cause);
}

/* Our probe would go when the debugger puts back what was under its own breakpoint. */
static void check_for_debugger(struct coverage *coverage, const struct process *process,
                               const struct mapping *mapping, const struct probe_set *set)
{
    pid_t tracer = proc_status(process->pid, "TracerPid");

    if (tracer > 0 && proc_status(tracer, "Tgid") != getpid() &&
        breakpoints_count(process->pid, mapping, set).present)
        report_displaced(
            coverage, set, process->image, mapping,
            "a debugger has a breakpoint where a probe belongs; delete it, and start again");
}

static size_t purposes(const struct coverage *coverage)
{
    return coverage->triggers.count + 1;
}

/* NULL if the process needs no such probes there. */
static const struct probe_set *needed_set(struct coverage *coverage, const struct process *process,
                                          const struct mapping *mapping, int purpose)
{
    struct binary *binary = mapping->binary;

    if (!binary || !binary->module ||
        (purpose == PURPOSE_ALWAYS && coverage->role == ROLE_TRIGGERS))
        return NULL;
    if (covered(coverage, process->pid)->has_library &&
        binary_heap(coverage->tracker->binaries, binary) == HEAP_EXPORTED)
        return NULL;

    const struct probe_set *set = find_set(coverage, binary, purpose);

    return set->probes.count ? set : NULL;
}

/* Tells BPF where the probes are about to be, so that it sees the program move them. */
static void guard(struct coverage *coverage, const struct process *process)
{
    struct space *space = &coverage->tables->spaces[process->space];
    struct address_range probed[PROBED_RANGES] = {0};
    size_t count = 0;

    vec_each (mapping, &process->image->mappings) {
        struct binary *binary = mapping->binary;

        if (binary && binary_is_loader(binary) &&
            !binary_sites(coverage->tracker->binaries, binary)->allocator)
            space->loader = (struct address_range){mapping->start, mapping->end};
        for (size_t purpose = 0; purpose < purposes(coverage); purpose++) {
            const struct probe_set *set = needed_set(coverage, process, mapping, purpose);

            struct address_range range =
                set ? breakpoints_range(mapping, set) : (struct address_range){0};

            /* The last takes in all that find no room. */
            if (range.end && count < PROBED_RANGES)
                probed[count++] = range;
            else if (range.end)
                probed[count - 1] =
                    (struct address_range){MIN(probed[count - 1].start, range.start),
                                           MAX(probed[count - 1].end, range.end)};
            coverage->tables->globals->programs_have_probes |=
                set && binary == process->image->program;
        }
    }
    memcpy(space->probed, probed, sizeof(probed));
    space->knows_probes = process->image->program != NULL;
}

static int place(struct coverage *coverage, const struct probe_set *set, pid_t pid, bool recording,
                 struct error *err)
{
    struct error ignored;

    if (recording && probe_set_has_allocator(set))
        covered(coverage, pid)->late++;
    /* So that the next child to run the same program has them from its birth. */
    if (coverage->tracker->follow_children && coverage->role != ROLE_RELAY)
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
    struct binary_cache *binaries = coverage->tracker->binaries;
    const struct capture_options *options = binaries->options;
    struct error err;
    bool added = false;

    /* With -O or a prefix, programs that have neither are left out on purpose. */
    if (image->program && !options->kernel_kinds && !options->object && !options->symbols_prefix)
        map_insert(&coverage->judged, image->program->id, &added);
    if (!added || (binary_is_dynamic(image->program) ? diagnose_program(image, &err)
                                                     : diagnose_image(binaries, image, &err)) == 0)
        return;
    notices_say_once(coverage->notices, "warning: %s", err.message);
    coverage->unprobed++;
}

static int cover(struct coverage *coverage, struct process *process, bool recording,
                 struct error *err)
{
    struct covered_process *state = covered(coverage, process->pid);
    int status = 0;

    if (coverage->role != ROLE_TRIGGERS)
        judge_program(coverage, process->image);
    state->has_library = coverage->role == ROLE_RELAY &&
                         image_has_library(coverage->tracker->binaries, process->image) &&
                         !program_has_allocator(coverage->tracker->binaries, process->image);
    state->image_version = process->image->version;
    guard(coverage, process);
    vec_each (mapping, &process->image->mappings) {
        for (size_t purpose = 0; purpose < purposes(coverage); purpose++) {
            const struct probe_set *set = needed_set(coverage, process, mapping, purpose);

            if (!set || probes_placed(&coverage->probes, set, process->pid))
                continue;
            check_for_debugger(coverage, process, mapping, set);
            if (place(coverage, set, process->pid, recording, err)) {
                error_prefix(err, "%s", mapping->binary->path);
                status = -1;
            }
        }
    }
    state->pinned_at = state->pinned_at ?: kernel_now();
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
    const struct binary_cache *binaries = coverage->tracker->binaries;
    bool has_heap = !binaries->options->kernel_kinds && coverage->role != ROLE_TRIGGERS;

    if (program < 0)
        return 0;
    if ((has_heap && coverage->role == ROLE_WHOLE &&
         diagnose_targets(coverage->tracker, coverage->notices, err)) ||
        probes_init(&coverage->probes, program, multi, coverage->tracker->follow_children, err))
        return -1;
    coverage->is_open = true;
    coverage->heap_missing = has_heap && coverage->role == ROLE_WHOLE;
    for (size_t i = 0; coverage->heap_missing && i < binaries->customs.count; i++)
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
    notices_say_once(coverage->notices,
                     "warning: the main thread has exited, and probes may be lost: %s",
                     err.message);
    coverage->unprobed++;
}

void coverage_update(struct coverage *coverage, bool recording)
{
    struct error err;

    vec_each (process, &coverage->tracker->processes) {
        if (coverage->is_open &&
            covered(coverage, process->pid)->image_version != process->image->version &&
            cover(coverage, process, recording, &err)) {
            notices_say_once(coverage->notices, "warning: %s", err.message);
            coverage->unprobed++;
        }
    }
    if (tracker_find(coverage->tracker, coverage->tracker->held))
        covered(coverage, coverage->tracker->held)->late = 0;

    AUTO_VEC pid_list gone = {0};

    map_each (entry, &coverage->processes)
        if (!tracker_find(coverage->tracker, entry->key))
            vec_push(&gone, entry->key);
    vec_each (pid, &gone)
        forget_process(coverage, *pid);
}

static void verify_process(struct coverage *coverage, const struct process *process)
{
    vec_each (mapping, &process->image->mappings) {
        for (size_t purpose = 0; purpose < purposes(coverage); purpose++) {
            const struct probe_set *set = needed_set(coverage, process, mapping, purpose);

            /* We are not told of a library that has been unloaded. */
            if (set && probe_set_has_allocator(set) &&
                probes_placed(&coverage->probes, set, process->pid) &&
                breakpoints_count(process->pid, mapping, set).missing &&
                proc_maps_file(process->pid, mapping->binary->status.st_ino))
                report_displaced(coverage, set, process->image, mapping,
                                 "the code has been moved, or a debugger has removed a probe");
        }
    }
}

void coverage_verify(struct coverage *coverage)
{
    vec_each (process, &coverage->tracker->processes)
        if (coverage->is_open && !process->is_stub &&
            covered(coverage, process->pid)->image_version == process->image->version)
            verify_process(coverage, process);
}

void coverage_mend(struct coverage *coverage, const struct process_image *image,
                   struct address_range range)
{
    vec_each (mapping, &image->mappings) {
        for (size_t purpose = 0; mapping->binary && purpose < purposes(coverage); purpose++) {
            const uint64_t *entry =
                map_find(&coverage->sets, mapping->binary->id * PURPOSES + purpose);
            const struct probe_set *set = entry ? (const struct probe_set *)*entry : NULL;

            if (set && breakpoints_remove(image->pid, mapping, set, range))
                report_displaced(coverage, set, image, mapping,
                                 "it has moved that code to memory that cannot be probed");
        }
    }
}

void coverage_expect(struct coverage *coverage, pid_t pid, struct binary *binary)
{
    const struct probe_set *set =
        binary->module ? find_set(coverage, binary, PURPOSE_ALWAYS) : NULL;

    /* If this fails, it is tried again once the file is mapped. */
    if (set && set->probes.count &&
        probes_place(&coverage->probes, set, pid, &(struct error){""}) == 0)
        coverage->tables->globals->programs_have_probes |= !binary_is_dynamic(binary);
}

int coverage_add_trigger(struct coverage *coverage, const char *function, struct error *err)
{
    size_t number = 1, found = 0;

    if (!coverage->is_open)
        return fail(err, "--at names a function of the target; attach to a process or launch one");
    while (number <= coverage->triggers.count &&
           strcmp(coverage->triggers.items[number - 1], function) != 0)
        number++;
    if (number >= PURPOSES)
        return fail(err, "one window can have %zu functions for --at; open another", number - 1);
    if (number > coverage->triggers.count)
        vec_push(&coverage->triggers, xstrdup(function));
    if (cover_all(coverage, err))
        return -1;
    map_each (entry, &coverage->sets)
        if (entry->key % PURPOSES == number)
            found += ((const struct probe_set *)entry->value)->probes.count;
    if (found)
        return number;
    if (diagnose_may_change(coverage->tracker)) {
        notices_say(coverage->notices, "warning: so far, the target has no function '%s'",
                    function);
        return number;
    }
    return fail(err,
                "the target has no function '%s'; check the name (Tab completes it), and that it "
                "is neither inlined nor stripped",
                function);
}

static void note_fork(struct coverage *coverage, const struct process *child)
{
    uint64_t parent_pinned = covered(coverage, child->parent)->pinned_at;

    forget_process(coverage, child->pid);
    probes_inherit(&coverage->probes, child->parent, child->pid, child->since);
    /* Before Linux 6.12, a child may lose its probes if it is born before its parent has a pin (see
     * probe_events.h). */
    if (!coverage->probes.grandchildren_inherit && (!parent_pinned || parent_pinned > child->since))
        probes_forget(&coverage->probes, child->pid);
    covered(coverage, child->pid)->pinned_at =
        probe_events_pin(&coverage->probes, child->pid) ? kernel_now() : UINT64_MAX;
}

void coverage_note_change(struct coverage *coverage, const struct process *process,
                          const struct change *change)
{
    if (coverage->is_open && change->what == CHANGE_FORK)
        note_fork(coverage, process);
    /* A later hold cannot make up for what the image before has missed. */
    if (change->what == CHANGE_EXEC)
        coverage->earlier_late += TAKE_LEAVING(covered(coverage, process->pid)->late, 0);
}

/*
 * A multi link stays with the old main thread when another one calls exec. The kernel drops tracefs
 * events when a process runs a program that is setuid or unreadable.
 */
void coverage_note_space(struct coverage *coverage, const struct space_event *event)
{
    covered(coverage, event->pid)->image_version = 0;
    if (coverage->is_open && (coverage->probes.multi ? event->new_leader : event->lost_events)) {
        probes_forget(&coverage->probes, event->pid);
        probe_events_unpin(&coverage->probes, event->pid);
    }
}

void coverage_forget_binary(struct coverage *coverage, const struct binary *binary)
{
    for (size_t purpose = 0; purpose < purposes(coverage); purpose++) {
        const uint64_t *entry = map_find(&coverage->sets, binary->id * PURPOSES + purpose);

        if (entry)
            probe_set_destroy((struct probe_set *)*entry);
        map_remove(&coverage->sets, binary->id * PURPOSES + purpose);
    }
    map_remove(&coverage->judged, binary->id);
}

uint64_t coverage_late(const struct coverage *coverage)
{
    uint64_t late = coverage->earlier_late;

    map_each (entry, &coverage->processes)
        late += ((const struct covered_process *)entry->value)->late;
    return late;
}

uint64_t coverage_unprobed(const struct coverage *coverage)
{
    return coverage->unprobed + coverage->displaced.count + coverage->heap_missing +
           __builtin_popcountll(coverage->customs_missing);
}
