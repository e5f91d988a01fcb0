/*
 * What the library cannot see goes to BPF, which hands each call back to the same account, in order
 * of time. A program without the library is BPF's alone. In one with the library, BPF has the
 * allocators that are linked into some file; and all of the heap if one is in the program itself,
 * since that may be a wrapper of libc's.
 */
#include <limits.h>
#include <unistd.h>

#include "account/mappings.h"
#include "preload/recorder.h"

struct relayed_space {
    struct member *member; /* NULL until it is known, and after its end */
    bool is_judged, has_library, has_ended;
};

struct relay {
    struct helper *helper;
    VEC(struct relayed_space) spaces; /* these three go by the helper's numbers */
    VEC(uint32_t) stacks, slots;      /* ours, plus 1 */
    size_t taken;
    uint64_t losses[LOSS_COUNT];
};

void relay_close(struct recorder *recorder)
{
    struct relay *relay = TAKE(recorder->relay);

    recorder->relay_has_failed = false;
    if (!relay)
        return;
    vec_each (member, &recorder->members) {
        (*member)->is_relayed = (*member)->heap_is_relayed = false;
        (*member)->relayed_space = 0;
    }
    helper_destroy(relay->helper);
    vec_deinit(&relay->spaces);
    vec_deinit(&relay->stacks);
    vec_deinit(&relay->slots);
    free(relay);
}

/* False if BPF is not to be had, or cannot follow that process, which must be waiting for us. */
static bool follow(struct recorder *recorder, pid_t pid)
{
    struct error err;

    if (!recorder->context.helper || recorder->relay_has_failed || !recording_account(recorder))
        return false;
    if (!recorder->relay) {
        struct helper *helper =
            recorder->context.helper->is_allowed()
                ? helper_create(&recorder->context, ROLE_RELAY, &(pid_list){&pid, 1, 1}, &err)
                : NULL;

        recorder->relay_has_failed = !helper && proc_live_thread(pid);
        if (!helper)
            return false;
        helper_enter(helper, PHASE_RECORDING, NULL, &err);
        recorder->relay = xmemdup(&(struct relay){.helper = helper}, sizeof(struct relay));
        recorder->account->is_unsweepable = true;
    }
    helper_drain(recorder->relay->helper, pid);
    return tracker_find(&recorder->relay->helper->tracker, pid);
}

bool relay_member(struct recorder *recorder, struct member *member)
{
    if (!follow(recorder, member->pid))
        return false;
    member->is_relayed = true;
    member->heap_is_relayed =
        program_has_allocator(recorder->context.tracker->binaries, member->image);
    return true;
}

static struct binary *binary_of(struct binary_cache *binaries, const struct process *caller,
                                int place)
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", place);
    char name[PATH_MAX] = "";
    struct stat status;

    if (fstat(place, &status) || readlink(link, name, sizeof(name) - 1) <= 0)
        return NULL;
    return binary_cache_find(
        binaries, caller->pid, caller->image->root_fd,
        &(struct region){.device = status.st_dev, .inode = status.st_ino, .path = name});
}

bool relay_program(struct recorder *recorder, const struct awaited_program *program)
{
    pid_t pid = program->arrival.pid;

    if (program->outlook == OUTLOOK_FOREIGN || !follow(recorder, pid))
        return false;

    struct helper *helper = recorder->relay->helper;
    const struct process *caller = tracker_find(&helper->tracker, pid);
    struct binary *file = binary_of(helper->tracker.binaries, caller, program->arrival.program);

    if (program->arrival.greeting.kind != GREETING_EXEC && !helper->tracker.follow_children)
        return false;
    if (file)
        helper->source->ops->expect(helper->source, pid, file);
    /* It is likely to load the caller's C library. Any other is probed late, and BPF says so. */
    vec_each (mapping, &caller->image->mappings)
        if (program->outlook != OUTLOOK_STATIC && mapping->binary)
            helper->source->ops->expect(helper->source, pid, mapping->binary);
    return true;
}

static int compare_times(const void *left, const void *right)
{
    const struct relayed *a = left, *b = right;

    return COMPARE(a->caller.time, b->caller.time)
               ?: COMPARE(b->what == RELAYED_FREE, a->what == RELAYED_FREE);
}

void relay_fetch(struct recorder *recorder)
{
    struct relay *relay = recorder->relay;
    struct helper *helper = relay->helper;
    struct tracker *tracker = recorder->context.tracker;

    if (relay->taken)
        memmove(helper->relayed.items, helper->relayed.items + relay->taken,
                (helper->relayed.count - relay->taken) * sizeof(struct relayed));
    helper->relayed.count -= TAKE_LEAVING(relay->taken, 0);
    helper_drain(helper, 0);
    vec_sort(&helper->relayed, compare_times);
    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        recorder_lose(recorder, loss, helper->account->losses[loss] - relay->losses[loss]);
        relay->losses[loss] = helper->account->losses[loss];
    }
    /* The children of a program without the library announce nothing. */
    vec_each (process, &helper->tracker.processes)
        if (!process->exiting && !tracker_find(tracker, process->pid) &&
            !image_has_library(tracker->binaries, process->image))
            tracker_add_unread(tracker, process->pid, kernel_now());
}

/* Finding the member that an event is about. */

static struct relayed_space *space_of(struct relay *relay, const struct caller *caller)
{
    if (caller->space >= relay->spaces.count)
        vec_grow(&relay->spaces, caller->space + 1 - relay->spaces.count);

    struct relayed_space *space = &relay->spaces.items[caller->space];
    struct spaces *spaces = &relay->helper->account->spaces;
    const struct process_image *image =
        space->is_judged
            ? NULL
            : spaces_image(spaces, caller->space, spaces_at(spaces, caller->space)->since);

    if (image)
        space->has_library = image_has_library(relay->helper->tracker.binaries, image);
    space->is_judged = true;
    return space;
}

static struct member *find_joined(const struct recorder *recorder, pid_t pid, uint64_t time)
{
    struct member *latest = NULL;

    vec_each (member, &recorder->members)
        if ((*member)->pid == pid && (*member)->reader && (*member)->arrival.time <= time)
            latest = *member;
    return latest;
}

static struct member *add_member(struct recorder *recorder, const struct caller *caller)
{
    struct tracker *tracker = recorder->context.tracker;
    struct spaces *spaces = &recorder->relay->helper->account->spaces;
    const struct process_image *image =
        spaces_image(spaces, caller->space, spaces_at(spaces, caller->space)->since);
    pid_t pid = spaces_at(spaces, caller->space)->pid;
    struct process *process =
        tracker_find(tracker, pid) ?: tracker_add_unread(tracker, pid, kernel_now());
    struct member *member = member_find(recorder, pid);

    if (member && !member->reader && !member->relayed_space)
        return member;
    /* By now the process may have gone on to a program that has joined. */
    if (member && member->reader && member->arrival.time > caller->time)
        return member_add_past(recorder, process);
    tracker_apply(tracker, &(struct change){CHANGE_EXEC, kernel_now(), pid,
                                            .text = (char *)(image ? image->name : "")});
    member = member_add(recorder, process, SPACE_EXECUTED);
    member->needs_bpf =
        xasprintf("%s is not recorded: it runs without the library", process->image->name);
    return member;
}

/* NULL if the event is not ours to count. */
static struct member *member_of(struct recorder *recorder, const struct relayed *event,
                                bool may_add)
{
    struct relayed_space *space = space_of(recorder->relay, &event->caller);
    pid_t pid = spaces_at(&recorder->relay->helper->account->spaces, event->caller.space)->pid;

    if (space->has_library && event->what > RELAYED_FREE)
        return NULL;
    if (!space->member && !space->has_ended && pid && (space->has_library || may_add)) {
        space->member = space->has_library ? find_joined(recorder, pid, event->caller.time)
                                           : add_member(recorder, &event->caller);
        if (space->member) {
            space->member->relayed_space = event->caller.space;
            space->member->is_relayed = true;
        }
    }
    return space->member;
}

/* Applying events. */

static uint32_t own_stack(struct recorder *recorder, uint32_t stack, uint32_t space)
{
    struct relay *relay = recorder->relay;

    if (stack == NOT_COUNTED || recorder->account->phase != PHASE_RECORDING)
        return NOT_COUNTED;
    if (stack >= relay->stacks.count)
        vec_grow(&relay->stacks, stack + 1 - relay->stacks.count);
    if (!relay->stacks.items[stack])
        relay->stacks.items[stack] =
            1 + stack_store_copy(&recorder->account->stacks, &relay->helper->account->stacks, stack,
                                 space, false);
    return relay->stacks.items[stack] - 1;
}

static uint32_t own_slot(struct recorder *recorder, uint32_t slot, uint32_t space)
{
    struct relay *relay = recorder->relay;

    if (slot >= relay->slots.count)
        vec_grow(&relay->slots, slot + 1 - relay->slots.count);
    if (!relay->slots.items[slot]) {
        uint32_t own = slot ? account_new_slot(recorder->account) : 0;
        struct thread_name name = account_thread(relay->helper->account, slot)->name;

        name.space = space;
        if (own)
            account_thread(recorder->account, own)->name = name;
        relay->slots.items[slot] = own + 1;
    }
    return relay->slots.items[slot] - 1;
}

/* BPF tells of a resized block's free when the call ends, and the address may be in use by then. */
static void apply_to_heap(struct recorder *recorder, const struct caller *caller,
                          const struct relayed *event)
{
    struct account *account = recorder->account;
    struct live_block old;
    bool is_free = event->what == RELAYED_FREE;

    if (account_take(account, caller->space, event->address, &old)) {
        if (is_free && old.born != event->freed.born)
            account_put_back(account, &old);
        else
            account_release(account, caller, &old, is_free && event->freed.is_temporary);
    }
    if (!is_free)
        account_allocate(account, caller, event->address, event->size,
                         own_stack(recorder, event->stack, caller->space));
}

static void apply(struct recorder *recorder, const struct relayed *event)
{
    struct account *account = recording_account(recorder);
    /* Until the library has been mapped, only the loader makes mappings, and those do not count. */
    bool tells =
        event->what != RELAYED_MAPPING ||
        (event->stack != NOT_COUNTED &&
         !stack_store_at(&recorder->relay->helper->account->stacks, event->stack)->is_internal);
    bool is_judged = event->caller.space < recorder->relay->spaces.count &&
                     recorder->relay->spaces.items[event->caller.space].is_judged;
    struct member *member =
        account && (tells || is_judged) ? member_of(recorder, event, tells) : NULL;

    if (!member || !member->space ||
        (event->what == RELAYED_ALLOC && event->is_wrapped && member->reader &&
         !member->heap_is_relayed))
        return;

    struct caller caller = {event->caller.time, member->space, event->caller.cpu,
                            own_slot(recorder, event->caller.slot, member->space)};

    if (event->what <= RELAYED_FREE) {
        apply_to_heap(recorder, &caller, event);
    } else if (event->what == RELAYED_MAPPING) {
        account_unmap(account, &caller, event->unmapped.address, event->unmapped.size,
                      event->unmapped.entered);
        account_map(account, &caller, event->address, event->size,
                    own_stack(recorder, event->stack, caller.space));
    } else if (event->what == RELAYED_MEMORY) {
        spaces_note_memory(&account->spaces, caller.space, &event->memory);
    } else {
        member_begin_to_end(recorder, member, event->wait_status);
        member_end(recorder, member, caller.time);
    }
}

uint64_t relay_next_time(const struct recorder *recorder)
{
    const struct relay *relay = recorder->relay;

    return relay && relay->taken < relay->helper->relayed.count
               ? relay->helper->relayed.items[relay->taken].caller.time
               : UINT64_MAX;
}

void relay_apply_next(struct recorder *recorder)
{
    struct relayed event = recorder->relay->helper->relayed.items[recorder->relay->taken++];

    apply(recorder, &event);
}

void relay_finish_member(struct recorder *recorder, struct member *member)
{
    struct relay *relay = recorder->relay;
    size_t end = 0;

    if (!relay || !member->is_relayed)
        return;
    for (size_t i = relay->taken; i < relay->helper->relayed.count; i++) {
        const struct relayed *event = &relay->helper->relayed.items[i];

        if (event->what <= RELAYED_FREE && member_of(recorder, event, false) == member)
            end = i + 1;
    }
    while (relay->taken < end)
        relay_apply_next(recorder);
    if (member->relayed_space && member->relayed_space < relay->spaces.count)
        relay->spaces.items[member->relayed_space] =
            (struct relayed_space){.is_judged = true, .has_ended = true};
}
