/* The records that a thread waits on. Its process is thus alive, and its code is where it was. */
#include <sys/param.h>

#include "preload/recorder.h"
#include "source/interpreters.h"

enum {
    /* A stack with no rules can lead to any address. After so many, a gap is all that it can be. */
    SMALL_GAPS = 256,
    GAP_SIZE = 4096,
};

static int scan_copy(struct tracker *tracker, struct member *member, uint64_t time)
{
    const struct channel *channel = member->arrival.channel;
    uint32_t version = atomic_load(&channel->maps_version), size = atomic_load(&channel->maps_size);
    AUTO_FREE char *text = size && size <= MAX_MAPS_TEXT ? xmemdup(channel->maps, size) : NULL;

    atomic_thread_fence(memory_order_acquire);
    if (!text || version % 2 || atomic_load(&channel->maps_version) != version)
        return -1;

    AUTO_FCLOSE FILE *copy = fmemopen(text, size, "r");

    return copy ? tracker_scan(tracker, member->image, time, copy) : -1;
}

static void share_interpreter(struct recorder *recorder, struct member *member)
{
    struct image_python found = interpreter_to_read(&recorder->context, member->image);
    struct channel *channel = member->arrival.channel;

    if (found.binary) {
        channel->python = found.python;
        channel->python_finalizing = found.finalizing;
        channel->python_code_start = found.code_start;
        channel->python_code_size = found.code_end - found.code_start;
    }
    atomic_store(&channel->runs_python, found.binary != NULL);
}

/* False if the library must first bring the memory map. */
static bool scan(struct recorder *recorder, struct member *member, uint64_t time)
{
    struct tracker *tracker = recorder->context.tracker;
    struct channel *channel = member->arrival.channel;

    if (tracker_scan(tracker, member->image, time, NULL)) {
        /* It has changed its user, or has made itself undumpable. */
        if (!atomic_exchange(&channel->wants_maps, true))
            return false;
        scan_copy(tracker, member, time);
    }
    member->has_scanned = true;
    share_interpreter(recorder, member);
    if (shared_rules_check(&member->rules, member->image)) {
        merger_forget_stacks(member->reader);
        member->gaps = 0;
    }
    return true;
}

static void check_allocators(struct recorder *recorder, struct member *member)
{
    struct binary_cache *binaries = recorder->context.tracker->binaries;
    uint64_t covered[MAX_COVERED];
    struct error err;

    for (size_t i = 0; i < MAX_COVERED; i++)
        covered[i] = atomic_load(&member->arrival.channel->covered[i]);
    member_report_uncounted(recorder, member);
    if (check_linked_allocators(binaries, member->image, &err))
        member_need_bpf(recorder, member, xasprintf("%s, which is not recorded", err.message));
    else if (image_hides_children(binaries, member->image))
        member_need_bpf(recorder, member,
                        xasprintf("%s is a Go program: its own heap is not recorded, and its "
                                  "children may not be",
                                  member->image->name));
    if (!member->heap_is_relayed &&
        check_exported_allocators(binaries, member->image, covered, &err))
        member_set_blind_spot(recorder, member,
                              xasprintf("%s; those calls are not recorded", err.message));
}

static void share_gap(struct member *member, uint64_t place)
{
    bool is_small = ++member->gaps <= SMALL_GAPS;
    uint64_t start = is_small ? place & -(uint64_t)GAP_SIZE : 0;
    uint64_t end = is_small && start + GAP_SIZE > start ? start + GAP_SIZE : UINT64_MAX;

    vec_each (mapping, &member->image->mappings) {
        if (mapping->end <= place)
            start = MAX(start, mapping->end);
        else
            end = MIN(end, mapping->start);
    }
    shared_rules_add_gap(&member->rules, start, end);
}

static void share_rules(struct recorder *recorder, struct member *member, uint64_t place,
                        uint64_t time)
{
    const struct mapping *mapping = process_image_find(member->image, place, UINT64_MAX);

    if (!mapping || !member->has_scanned) {
        if (!scan(recorder, member, time))
            return;
        mapping = process_image_find(member->image, place, UINT64_MAX);
    }
    if (mapping)
        shared_rules_add(&member->rules, mapping,
                         mapping->binary ? binary_rules_at(mapping->binary, place - mapping->bias)
                                         : NULL,
                         place);
    else
        share_gap(member, place);
}

void measure_member(struct recorder *recorder, const struct member *member)
{
    struct proc_memory memory;

    if (member->space && recording_account(recorder) &&
        recorder->account->entered[PHASE_RECORDING] && proc_memory(member->pid, &memory))
        spaces_note_memory(&recorder->account->spaces, member->space, &memory);
}

void answer_question(struct recorder *recorder, struct member *member,
                     const struct ring_event *event)
{
    member->said_goodbye |= event->type == RECORD_EXITING;
    /* It gave up waiting, or was killed, and its pid may be another program's by now. */
    if (member->is_ending)
        return;
    if (event->type == RECORD_NEED_RULES)
        share_rules(recorder, member, event->words[0], event->time);
    else if (event->type == RECORD_EXITING)
        measure_member(recorder, member);
    if (event->type == RECORD_EXITING &&
        recorder->context.exiting(member->pid, recorder->context.capture))
        atomic_store(&member->arrival.channel->holds_exit, true);
    /* musl's loader tells the library of nothing, so what it has loaded is looked for at the end.
     */
    if (event->type != RECORD_NEED_RULES && scan(recorder, member, event->time))
        check_allocators(recorder, member);
    /* So that a new program or library has its probes before it runs. */
    if (event->type == RECORD_NEW_CODE && recorder->triggers)
        helper_drain(recorder->triggers, member->pid);
}
