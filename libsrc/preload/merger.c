#include "preload/merger.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "preload/ring_stacks.h"

/* No block or mapping is this large, or lies this high. */
#define IMPOSSIBLE_SIZE (1ULL << 48)
#define IMPOSSIBLE_ADDRESS (1ULL << 63)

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

static inline bool is_range(uint64_t address, uint64_t size)
{
    return address < IMPOSSIBLE_ADDRESS && size < IMPOSSIBLE_SIZE;
}

/* The entry's time becomes nanoseconds. It may be from an earlier round, and then is an estimate.
 */
static bool check_mapping(const struct merger *merger, const struct ring_reader *ring,
                          struct ring_event *event)
{
    const struct record_clock *clock = &merger->clock;
    uint64_t *words = event->words, entered = words[4];
    uint64_t before = clock->previous.ticks - MIN(entered, clock->previous.ticks);

    words[4] = record_clock_ns(clock, entered);
    words[4] -= MIN(record_clock_duration(clock, before), words[4]);
    /* What the ring has carried before the call must not seem to have come during it. */
    if (entered >= ring->last_ticks)
        words[4] = MAX(words[4], ring->last_time);
    words[4] = MIN(words[4], event->time);
    return is_range(words[0], words[1]) &&
           (!words[3] || is_range(words[2], words[3] == ALL_OF_MAPPING ? 0 : words[3]));
}

/* These make no event. They only prepare for the stack of a later record. */
static bool read_preparation(struct ring_reader *ring, uint32_t mask, union record_header header)
{
    struct python_record record = {header, ring->words, mask, ring->tail + 2};
    uint32_t size = record_words[header.type] + header.added;

    if (size > ring->head - ring->tail)
        return false;
    ring->tail += size;
    if (header.type == RECORD_NUMBER_STACK)
        return ring_stacks_number(ring, header.flags, word_at(ring, mask, record.start));
    return python_mirror_read(&ring->last.python, &ring->channel->python_codes,
                              &ring->channel->settings, record);
}

/* False if the record makes no sense. `type` is the header's, apart so that it can be a constant.
 */
static inline bool read_record(struct merger *merger, struct ring_reader *ring, uint32_t mask,
                               uint8_t type, union record_header header, struct ring_event *event)
{
    uint32_t fixed = type < RECORD_TYPES ? record_words[type] : 0, start = ring->tail;
    uint32_t end = start + fixed + header.added;
    uint64_t ticks = ring->next_ticks, time = record_clock_ns(&merger->clock, ticks);
    bool has_stack = header.flags & FLAG_STACK, is_sound = !has_stack;

    if (!fixed || fixed + header.added > ring->head - start || (header.added && !has_stack))
        return false;

    uint64_t first = fixed > 2 ? word_at(ring, mask, start + 2) : 0;
    uint64_t second = fixed > 3 ? word_at(ring, mask, start + 3) : 0;

    if (type >= RECORD_ALLOC && type <= RECORD_RESIZE)
        first &= ARCH_POINTER_MASK;
    __builtin_prefetch(&ring->words[(start + PREFETCHED_WORDS) & mask]);
    event->time = merger->time = time = MAX(merger->time, time);
    event->type = type;
    event->flags = header.flags;
    event->cpu = header.cpu;
    event->stack = NO_STACK;
    event->channel = ring->channel;
    event->words[0] = first;
    event->words[1] = second;
    for (uint32_t i = 4; i < fixed; i++)
        event->words[i - 2] = word_at(ring, mask, start + i);
    if (type == RECORD_ALLOC)
        is_sound = has_stack && first && is_range(first, second);
    else if (type == RECORD_MAPPING)
        is_sound = check_mapping(merger, ring, event);
    else if (type == RECORD_THREAD)
        ring->tid = (int32_t)first;
    event->tid = ring->tid;
    ring->last_time = time;
    ring->last_ticks = ticks;
    ring->tail = end;
    return is_sound && event->tid > 0 &&
           (!has_stack || read_stack(merger, ring, mask, header, end, event));
}

/* Gives the place for the next event, or NULL if the record makes no sense. */
static inline struct ring_event *read_next(struct merger *merger, struct ring_reader *ring,
                                           uint32_t mask, struct ring_event *event)
{
    union record_header header = {.word = word_at(ring, mask, ring->tail)};

    /* Most are of this type, which thus gets code of its own. */
    if (header.type == RECORD_ALLOC)
        return read_record(merger, ring, mask, RECORD_ALLOC, header, event) ? event + 1 : NULL;
    if (header.type >= RECORD_PYTHON_STACK && header.type <= RECORD_NUMBER_STACK)
        return read_preparation(ring, mask, header) ? event : NULL;
    if (!read_record(merger, ring, mask, header.type, header, event))
        return NULL;
    if (header.type >= RECORD_NEED_RULES)
        merger->asker = ring;
    return event + 1;
}

/*
 * Frees, and allocations from numbered stacks, are nearly all of a busy ring. This reads as many as
 * come in a row by the time `limit`, with its state in registers. Whatever is odd about one ends
 * the row, and is left to read_next(). Gives the place for the next event.
 */
static inline struct ring_event *read_plain_records(struct merger *merger, struct ring_reader *ring,
                                                    uint32_t mask, uint64_t limit,
                                                    struct ring_event *event,
                                                    const struct ring_event *end)
{
    const uint64_t free_bits = ~(union record_header){.flags = FLAG_TEMPORARY, .cpu = -1}.word;
    const uint64_t alloc_bits = ~(union record_header){.cpu = -1, .kept = -1}.word;
    const struct record_clock clock = merger->clock;
    const uint64_t *first = &ring->words[ring->tail & mask], *words = first;
    uint32_t in_a_row = MIN(ring->head - ring->tail, mask + 1 - (ring->tail & mask));
    uint64_t time = merger->time, last_ticks = ring->last_ticks;

    limit = MIN(limit, clock.latest.ticks - 1);
    if (ring->tid <= 0 || in_a_row < record_words[RECORD_ALLOC])
        return event;
    for (; event < end && words <= first + in_a_row - record_words[RECORD_ALLOC]; event++) {
        union record_header header = {.word = __atomic_load_n(&words[0], __ATOMIC_RELAXED)};
        uint64_t ticks = __atomic_load_n(&words[1], __ATOMIC_RELAXED), size = 0;
        uint64_t address = __atomic_load_n(&words[2], __ATOMIC_RELAXED) & ARCH_POINTER_MASK;
        uint32_t stack = NO_STACK;

        if (ticks > limit || ticks <= clock.previous.ticks)
            break;
        if ((header.word & free_bits) == RECORD_FREE) {
            words += record_words[RECORD_FREE];
        } else {
            if (header.kept >= ring->numbered.count)
                break;

            const struct numbered_stack *numbered = &ring->numbered.items[header.kept];
            union record_header plain = {.type = RECORD_ALLOC,
                                         .flags = numbered->flags | FLAG_NUMBERED};

            size = __atomic_load_n(&words[3], __ATOMIC_RELAXED);
            stack = numbered->name;
            if ((header.word & alloc_bits) != plain.word || stack == NO_STACK || !address ||
                !is_range(address, size))
                break;
            words += record_words[RECORD_ALLOC];
        }
        __builtin_prefetch(words + PREFETCHED_WORDS);
        last_ticks = ticks;
        time = MAX(time,
                   clock.previous.ns + record_clock_duration(&clock, ticks - clock.previous.ticks));
        event->type = header.type;
        event->flags = header.flags;
        event->cpu = header.cpu;
        event->tid = ring->tid;
        event->stack = stack;
        event->channel = ring->channel;
        event->time = time;
        event->words[0] = address;
        event->words[1] = size;
    }
    if (words > first) {
        ring->tail += words - first;
        ring->last_ticks = last_ticks;
        ring->last_time = merger->time = time;
    }
    return event;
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

/* Reads from the earliest ring for as long as it is the earliest. */
static __attribute__((flatten)) size_t read_run(struct merger *merger, struct ring_event *events,
                                                size_t room)
{
    struct ring_reader *ring = merger->heap.items[0];
    uint32_t mask = ring->channel->settings.ring_words - 1, before = ring->tail;
    uint64_t limit = runner_up(merger);
    bool has_more = !ring->channel->is_damaged;
    struct ring_event *event = events, *end = events + room;

    while (has_more && event < end && ring->next_ticks <= limit && !merger->asker) {
        struct ring_event *next = read_plain_records(merger, ring, mask, limit, event, end);

        if (next == event)
            next = read_next(merger, ring, mask, event);
        if (!next) {
            merger_dismiss(merger, ring->channel);
            has_more = false;
            break;
        }
        event = next;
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
    while (count < room && !merger->asker && merger->heap.count && !merger->notices.count)
        count += read_run(merger, events + count, room - count);
    if (count || !merger->notices.count)
        return count;
    events[0] = merger->notices.items[0];
    memmove(merger->notices.items, merger->notices.items + 1,
            --merger->notices.count * sizeof(*events));
    return 1;
}
