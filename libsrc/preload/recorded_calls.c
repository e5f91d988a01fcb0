#include <sys/param.h>

#include "account/mappings.h"
#include "preload/recorder.h"

_Static_assert(ALL_OF_MAPPING == WHOLE_MAPPING, "an old size is passed on as it is");

/* Unlike BPF's tables, ours take no room until they are filled, so the default is the most. */
static bool has_room_for_a_stack(const struct account *account)
{
    uint32_t most = account->options->max_stacks;

    return pool_count(&account->stacks.stacks) <
           (most == DEFAULT_MAX_STACKS ? LIMIT_MAX_STACKS : most);
}

uint32_t calls_name_stack(const struct ring_event *event, const struct read_stack *stack,
                          void *context)
{
    static const enum stack_end ends[] = {[FLAG_STACK_WHOLE] = END_WHOLE,
                                          [FLAG_STACK_TOO_DEEP] = END_TOO_DEEP,
                                          [FLAG_STACK_STUCK] = END_STUCK};
    struct account *account = recording_account(context);
    const struct member *member = event->channel->owner;
    struct kept_stack header = {member->space, event->type == RECORD_ALLOC ? KIND_HEAP : KIND_MMAP,
                                .end = ends[stack->end]};

    if (!account || !member->space || !has_room_for_a_stack(account))
        return NO_STACK;
    return stack_store_add_mixed(
        &account->stacks, &header,
        (struct walked_stack){stack->frames, stack->depth, member->image, event->time},
        &stack->python);
}

/* Threads. */

/* At once in one process. More are taken for forged records. */
enum {
    MOST_THREADS = 1 << 18
};

static struct recorded_thread *find_thread(struct member *member, int32_t tid)
{
    uint64_t *entry = map_insert(&member->threads, (uint32_t)tid, NULL);

    if (!*entry)
        *entry = (uintptr_t)xmemdup(&(struct recorded_thread){.tid = tid},
                                    sizeof(struct recorded_thread));
    return member->last_thread = (struct recorded_thread *)*entry;
}

static inline struct recorded_thread *thread_of(struct member *member, int32_t tid)
{
    return member->last_thread && member->last_thread->tid == tid ? member->last_thread
                                                                  : find_thread(member, tid);
}

void calls_forget_slots(struct member *member, bool only_ended)
{
    map_each (entry, &member->threads) {
        struct recorded_thread *thread = (struct recorded_thread *)entry->value;

        if (only_ended && !thread->has_ended)
            continue;
        thread->slot = 0;
        thread->is_resizing = false;
    }
}

void calls_forget_threads(struct member *member)
{
    map_each (entry, &member->threads)
        free((void *)entry->value);
    map_deinit(&member->threads);
}

static void name_thread(struct recorder *recorder, struct recorded_thread *thread,
                        const struct ring_event *event)
{
    memcpy(thread->name, &event->words[1], sizeof(thread->name) - 1);
    if (thread->slot && recording_account(recorder))
        memcpy(account_thread(recorder->account, thread->slot)->name.comm, thread->name,
               sizeof(thread->name));
}

static void end_thread(struct account *account, struct member *member,
                       struct recorded_thread *thread)
{
    int32_t *oldest = &member->ended_threads[member->ended_count++ % REMEMBERED_THREADS];
    const uint64_t *entry =
        *oldest == thread->tid ? NULL : map_find(&member->threads, (uint32_t)*oldest);

    if (entry) {
        free((void *)*entry);
        map_remove(&member->threads, (uint32_t)*oldest);
    }
    *oldest = thread->tid;
    thread->has_ended = true;
    if (account && thread->slot) {
        account_thread(account, thread->slot)->name.has_exited = true;
        account->exited_threads++;
    }
}

static void give_slot(struct recorder *recorder, const struct member *member,
                      struct recorded_thread *thread)
{
    thread->slot = account_new_slot(recorder->account);
    if (!thread->slot)
        return;

    struct thread_name *name = &account_thread(recorder->account, thread->slot)->name;

    name->tid = thread->tid == member->image->inner_pid ? member->pid : thread->tid;
    name->space = member->space;
    memcpy(name->comm, thread->name, sizeof(name->comm));
}

/* Calls. */

static uint32_t lost_stack(struct account *account, uint32_t space, enum memory_kind kind)
{
    account->losses[LOSS_STACKS]++;
    return stack_store_add(&account->stacks, &(struct kept_stack){space, kind, .end = END_LOST},
                           NULL, 0, NULL, 0);
}

/* The stack to count a new block under, or NOT_COUNTED. Makes the caller complete. */
static uint32_t prepare(struct recorder *recorder, struct member *member,
                        const struct ring_event *event, struct caller *caller)
{
    struct account *account = recorder->account;
    struct recorded_thread *thread = thread_of(member, event->tid);

    if (!(event->flags & FLAG_STACK) || !account_wants(account, event->words[1])) {
        caller->slot = thread->slot;
        return NOT_COUNTED;
    }
    if (!thread->slot)
        give_slot(recorder, member, thread);
    caller->slot = thread->slot;
    return event->stack != NO_STACK
               ? event->stack
               : lost_stack(account, member->space,
                            event->type == RECORD_ALLOC ? KIND_HEAP : KIND_MMAP);
}

static void end_resize(struct account *account, struct recorded_thread *thread,
                       const struct caller *caller, bool is_freed)
{
    if (!TAKE_LEAVING(thread->is_resizing, false))
        return;
    if (is_freed)
        account_release(account, caller, &thread->resized, thread->resizes_temporary);
    else
        account_put_back(account, &thread->resized);
}

static void begin_resize(struct account *account, struct recorded_thread *thread,
                         const struct caller *caller, const struct ring_event *event)
{
    /* A longjmp has left the last one. */
    end_resize(account, thread, caller, false);
    thread->is_resizing = account_take(account, caller->space, event->words[0], &thread->resized);
    thread->resizes_temporary = thread->is_resizing && event->flags & FLAG_TEMPORARY &&
                                thread->resized.slot == thread->slot;
}

static void apply_call(struct recorder *recorder, struct member *member,
                       const struct ring_event *event)
{
    struct account *account = recorder->account;
    struct caller caller = {event->time, member->space, .cpu = event->cpu};
    const uint64_t *words = event->words;

    if (event->type == RECORD_ALLOC) {
        uint32_t stack = prepare(recorder, member, event, &caller);

        if (event->flags & FLAG_RESIZED)
            end_resize(account, member->last_thread, &caller, true);
        account_allocate(account, &caller, words[0], words[1], stack);
    } else if (event->type == RECORD_RESIZE) {
        begin_resize(account, thread_of(member, event->tid), &caller, event);
    } else if (event->type == RECORD_RESIZE_END) {
        end_resize(account, thread_of(member, event->tid), &caller, event->flags & FLAG_RESIZED);
    } else {
        uint32_t stack = prepare(recorder, member, event, &caller);

        account_unmap(account, &caller, words[2], words[3], words[4]);
        account_map(account, &caller, words[0], words[1], stack);
    }
}

static bool wants_all_allocations(const struct account *account)
{
    const struct capture_options *options = account->options;

    return account->phase == PHASE_RECORDING && options->sample_every <= 1 && !options->min_size &&
           options->max_size == UINT64_MAX;
}

/* False unless the call frees the block of a resize that it is part of, or that a jump has left. */
static bool end_resize_by_free(struct account *account, uint32_t space,
                               struct recorded_thread *thread, const struct heap_call *call)
{
    struct caller caller = {call->time, space, call->cpu, thread->slot};
    struct live_block younger;

    if (!call->is_free || call->address != thread->resized.address)
        return false;
    if (account_take(account, space, call->address, &younger)) {
        account_put_back(account, &younger);
        return false;
    }
    end_resize(account, thread, &caller, true);
    return true;
}

/*
 * Applies a part of an EVENT_HEAP_CALLS. An allocation goes by itself if it may not count, or if
 * its thread has no slot yet.
 */
static void apply_heap_calls(struct recorder *recorder, struct member *member, int32_t tid,
                             const struct heap_call *call, const struct heap_call *end)
{
    struct account *account = recorder->account;
    struct recorded_thread *thread = thread_of(member, tid);

    while (call < end) {
        if (thread->is_resizing && end_resize_by_free(account, member->space, thread, call)) {
            call++;
            continue;
        }

        const struct heap_call *last = thread->is_resizing ? call + 1 : end;
        const struct heap_call *stop = thread->slot && wants_all_allocations(account) ? last : call;

        while (stop < last && stop->is_free)
            stop++;
        if (stop > call)
            account_apply_calls(account, member->space, thread->slot, call, stop - call);
        else
            apply_call(recorder, member,
                       &(struct ring_event){RECORD_ALLOC, FLAG_STACK, call->cpu, tid, call->stack,
                                            .time = call->time,
                                            .words = {call->address, call->size}});
        call = MAX(stop, call + 1);
    }
}

static void apply_other(struct recorder *recorder, struct member *member,
                        const struct ring_event *event)
{
    if (event->type == RECORD_THREAD && member->threads.count >= MOST_THREADS)
        merger_dismiss(&recorder->merger, event->channel);
    if (event->type == RECORD_THREAD || event->type == RECORD_THREAD_END)
        name_thread(recorder, thread_of(member, event->tid), event);
    if (event->type == RECORD_THREAD_END)
        end_thread(recording_account(recorder), member, thread_of(member, event->tid));
    else if (event->type == EVENT_CHANNEL_END)
        member_end(recorder, member, event->time);
    else if (event->type == EVENT_CHANNEL_DAMAGED)
        member_set_blind_spot(recorder, member,
                              xasprintf("%s has written over the library's memory, and is not "
                                        "recorded from then on",
                                        member->image->name));
    else if (event->type >= RECORD_NEED_RULES)
        answer_question(recorder, member, event);
}

uint64_t calls_apply_bpf(struct recorder *recorder, uint64_t time)
{
    for (;;) {
        uint64_t relayed = relay_next_time(recorder), triggered = triggers_next_time(recorder);

        if (MIN(relayed, triggered) > time)
            return MIN(relayed, triggered);
        if (relayed < triggered)
            relay_apply_next(recorder);
        else
            triggers_apply_next(recorder);
    }
}

/* A large table is slow to reach, so the whole batch's places are asked for at once. */
static inline __attribute__((always_inline)) void
prefetch_blocks(const struct account *account, const struct ring_event *events, size_t count)
{
    for (const struct ring_event *event = events; event < events + count; event++) {
        const struct member *member = event->channel->owner;

        if (member->space && event->type == EVENT_HEAP_CALLS)
            for (const struct heap_call *call = event->calls.first; call < event->calls.end; call++)
                account_prefetch(account, member->space, call->address);
        else if (member->space && (event->type == RECORD_ALLOC || event->type == RECORD_RESIZE))
            account_prefetch(account, member->space, event->words[0]);
    }
}

static bool counts_now(struct recorder *recorder, const struct member *member, uint8_t type)
{
    return recording_account(recorder) && member->space &&
           (!member->heap_is_relayed || type == RECORD_MAPPING);
}

/* What BPF has seen is put between the calls, by its time. Gives the time of its next one. */
static uint64_t merge_heap_calls(struct recorder *recorder, const struct ring_event *event,
                                 uint64_t next_from_bpf)
{
    const struct heap_call *call = event->calls.first, *end = event->calls.end;

    for (;;) {
        const struct heap_call *stop = end[-1].time < next_from_bpf ? end : call;

        while (stop < end && stop->time < next_from_bpf)
            stop++;
        if (counts_now(recorder, event->channel->owner, event->type))
            apply_heap_calls(recorder, event->channel->owner, event->tid, call, stop);
        if (stop == end)
            return next_from_bpf;
        call = stop;
        next_from_bpf = calls_apply_bpf(recorder, call->time);
    }
}

void calls_apply(struct recorder *recorder, const struct ring_event *events, size_t count)
{
    const struct account *account = recording_account(recorder);
    uint64_t next_from_bpf = 0;

    if (account && account->block_count > CACHED_CAPACITY / 2)
        prefetch_blocks(account, events, count);
    for (const struct ring_event *event = events; event < events + count; event++) {
        struct member *member = event->channel->owner;

        if (event->time >= next_from_bpf)
            next_from_bpf = calls_apply_bpf(recorder, event->time);
        if (event->type == EVENT_HEAP_CALLS)
            next_from_bpf = merge_heap_calls(recorder, event, next_from_bpf);
        else if (event->type < RECORD_ALLOC || event->type > RECORD_MAPPING)
            apply_other(recorder, member, event);
        else if (counts_now(recorder, member, event->type))
            apply_call(recorder, member, event);
    }
}
