#include "preload/merger.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "preload/ring_records.h"

void merger_init(struct merger *merger, bool counts_cycles, stack_namer *name_stack, void *context)
{
    *merger = (struct merger){.name_stack = name_stack, .context = context};
    record_clock_init(&merger->clock, counts_cycles);
    merger->time = merger->clock.latest.ns;
}

void merger_deinit(struct merger *merger)
{
    while (merger->channels.count)
        merger_remove(merger, *vec_last(&merger->channels));
    vec_deinit(&merger->channels);
    vec_deinit(&merger->heap);
    vec_deinit(&merger->notices);
    vec_deinit(&merger->frames);
}

struct channel_reader *merger_add(struct merger *merger, struct channel *channel,
                                  const struct settings *settings, void *owner)
{
    struct channel_reader *added = xcalloc(1, sizeof(*added));

    *added = (struct channel_reader){channel, *settings, .owner = owner};
    merger_forget_stacks(added);
    vec_push(&merger->channels, added);
    return added;
}

void merger_remove(struct merger *merger, struct channel_reader *channel)
{
    vec_each (each, &merger->channels) {
        if (*each == channel) {
            *each = merger->channels.items[--merger->channels.count];
            break;
        }
    }
    vec_each (ring, &channel->rings) {
        ring_stacks_deinit(*ring);
        free(*ring);
    }
    vec_deinit(&channel->rings);
    map_deinit(&channel->stacks);
    python_codes_deinit(&channel->python_codes);
    free(channel);
}

/* Gives the writer the room that has been read, and wakes it if it waits. */
static void release(const struct ring_reader *ring)
{
    if (atomic_load_explicit(&ring->ring->tail, memory_order_relaxed) != ring->tail)
        atomic_store(&ring->ring->tail, ring->tail);
    if (atomic_load(&ring->ring->is_awaited) && atomic_exchange(&ring->ring->is_awaited, false))
        raw_syscall6(SYS_futex, (long)&ring->ring->tail, FUTEX_WAKE, INT32_MAX, 0, 0, 0);
}

static void add_notice(struct merger *merger, struct channel_reader *channel, uint8_t type)
{
    vec_push(&merger->notices, {type, .stack = NO_STACK, .channel = channel, .time = merger->time});
}

static void end_if_read(struct merger *merger, struct channel_reader *channel)
{
    if (channel->is_ending && !channel->has_ended &&
        (!channel->rings_unread || channel->is_damaged)) {
        channel->has_ended = true;
        add_notice(merger, channel, EVENT_CHANNEL_END);
    }
}

void merger_dismiss(struct merger *merger, struct channel_reader *channel)
{
    if (!channel->is_damaged)
        add_notice(merger, channel, EVENT_CHANNEL_DAMAGED);
    channel->is_damaged = true;
    atomic_store(&channel->channel->is_dismissed, true);
    end_if_read(merger, channel);
}

/* Whether the ring's next record belongs to this round. A time from the future is not waited for.
 */
static inline bool peek(const struct merger *merger, struct ring_reader *ring, uint32_t mask)
{
    if (ring->tail == ring->head)
        return false;
    ring->next_ticks = word_at(ring, mask, ring->tail + 1);
    if (ring->next_ticks > merger->horizon)
        ring->next_ticks = merger->clock.latest.ticks - 1;
    return ring->next_ticks < merger->clock.latest.ticks;
}

static void sift_down(struct merger *merger, size_t at)
{
    struct ring_reader **heap = merger->heap.items, *moved = heap[at];

    for (size_t child; (child = 2 * at + 1) < merger->heap.count; at = child) {
        if (child + 1 < merger->heap.count && heap[child + 1]->next_ticks < heap[child]->next_ticks)
            child++;
        if (moved->next_ticks <= heap[child]->next_ticks)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void add_new_rings(struct channel_reader *channel)
{
    uint32_t used = atomic_load(&channel->channel->rings_used);

    while (channel->rings.count < MIN(used, channel->settings.ring_count)) {
        struct ring_reader *ring = xcalloc(1, sizeof(*ring));

        ring->channel = channel;
        ring->ring = &channel->channel->rings[channel->rings.count];
        ring->words = channel_words(channel->channel, &channel->settings, channel->rings.count);
        ring_stacks_init(ring);
        vec_push(&channel->rings, ring);
    }
}

static void read_heads(struct merger *merger, struct channel_reader *channel)
{
    bool is_sound =
        !channel->is_damaged && atomic_load(&channel->channel->canary) == PROTOCOL_VERSION;

    add_new_rings(channel);
    channel->rings_unread = 0;
    vec_each (each, &channel->rings) {
        struct ring_reader *ring = *each;

        ring->head = atomic_load_explicit(&ring->ring->head, memory_order_acquire);
        is_sound &= ring->head - ring->tail <= channel->settings.ring_words;
        channel->rings_unread += ring->head != ring->tail;
        release(ring);
    }
    if (!is_sound)
        merger_dismiss(merger, channel);
    end_if_read(merger, channel);
}

void merger_fix_time(struct merger *merger)
{
    if (!merger->has_fixed_time)
        merger->clock.previous = merger->clock.latest;
    merger->has_fixed_time = true;
    record_clock_read(&merger->clock);
    merger->time = MAX(merger->time, merger->clock.previous.ns);
}

void merger_begin_round(struct merger *merger)
{
    merger->has_fixed_time = false;
    vec_each (channel, &merger->channels)
        if (!(*channel)->has_ended)
            read_heads(merger, *channel);
    merger->horizon = record_clock_ticks(&merger->clock);
    merger->heap.count = 0;
    vec_each (each, &merger->channels) {
        struct channel_reader *channel = *each;

        vec_each (ring, &channel->rings)
            if (!channel->is_damaged && !channel->has_ended &&
                peek(merger, *ring, channel->settings.ring_words - 1))
                vec_push(&merger->heap, *ring);
    }
    for (size_t i = merger->heap.count / 2; i--;)
        sift_down(merger, i);
}

/* The time up to which the earliest ring stays the earliest. */
static uint64_t runner_up(const struct merger *merger)
{
    uint64_t ticks = UINT64_MAX;

    for (size_t i = 1; i <= 2 && i < merger->heap.count; i++)
        ticks = MIN(ticks, merger->heap.items[i]->next_ticks);
    return ticks;
}

static void drop_earliest(struct merger *merger)
{
    struct ring_reader *ring = merger->heap.items[0];

    merger->heap.items[0] = merger->heap.items[--merger->heap.count];
    if (ring != merger->asker)
        release(ring);
    ring->channel->rings_unread -= ring->tail == ring->head;
    end_if_read(merger, ring->channel);
}

static bool has_room_for_calls(const struct merger *merger)
{
    return merger->call_count < ARRAY_SIZE(merger->calls);
}

/*
 * Counts the calls that have been stored up to `end`. They join the event before `next` if that has
 * calls of this run, and otherwise begin `next`. Gives the place for the next event.
 */
static struct ring_event *add_calls(struct merger *merger, const struct ring_reader *ring,
                                    const struct heap_call *end, const struct ring_event *first,
                                    struct ring_event *next)
{
    const struct heap_call *added = merger->calls + merger->call_count;

    if (next == first || next[-1].type != EVENT_HEAP_CALLS) {
        next->type = EVENT_HEAP_CALLS;
        next->tid = ring->tid;
        next->channel = ring->channel;
        next->time = added->time;
        next->calls.first = added;
        next++;
    }
    next[-1].calls.end = end;
    merger->call_count = end - merger->calls;
    return next;
}

/* Reads from the earliest ring for as long as it is the earliest. */
static __attribute__((flatten)) size_t read_run(struct merger *merger, struct ring_event *events,
                                                size_t room)
{
    struct ring_reader *ring = merger->heap.items[0];
    uint32_t mask = ring->channel->settings.ring_words - 1, before = ring->tail;
    uint64_t limit = runner_up(merger);
    bool has_more = !ring->channel->is_damaged;
    struct ring_event *event = events, *end = events + room;

    while (has_more && event < end && has_room_for_calls(merger) && ring->next_ticks <= limit &&
           !merger->asker) {
        struct heap_call *call = merger->calls + merger->call_count;
        struct heap_call *next_call = read_plain_records(merger, ring, mask, limit, call,
                                                         merger->calls + ARRAY_SIZE(merger->calls));
        struct ring_event *next = next_call == call ? read_next(merger, ring, mask, event) : event;

        if (!next) {
            merger_dismiss(merger, ring->channel);
            has_more = false;
            break;
        }
        /* An event that can be a call gives up its place, and joins the row. */
        if (next > event && take_as_call(event, call))
            next_call++;
        event = next_call > call ? add_calls(merger, ring, next_call, events, event) : next;
        has_more = peek(merger, ring, mask);
    }
    /* At each quarter of the ring, since the writer takes its room by quarters. */
    if (!has_more)
        drop_earliest(merger);
    else if ((before ^ ring->tail) > mask / 4 && !merger->asker)
        release(ring);
    if (merger->heap.count)
        sift_down(merger, 0);
    return event - events;
}

size_t merger_next(struct merger *merger, struct ring_event *events, size_t room)
{
    size_t count = 0;

    if (merger->asker)
        release(TAKE(merger->asker));
    merger->call_count = 0;
    while (count < room && has_room_for_calls(merger) && !merger->asker && merger->heap.count &&
           !merger->notices.count)
        count += read_run(merger, events + count, room - count);
    if (count || !merger->notices.count)
        return count;
    events[0] = merger->notices.items[0];
    memmove(merger->notices.items, merger->notices.items + 1,
            --merger->notices.count * sizeof(*events));
    return 1;
}
