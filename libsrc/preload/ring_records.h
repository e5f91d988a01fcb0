/* Checks and decodes the records of one ring. It is all inline, for the merger's inner loop. */
#pragma once

#include <sys/param.h>

#include "preload/ring_stacks.h"

/* No block or mapping is this large, or lies this high. */
#define IMPOSSIBLE_SIZE (1ULL << 48)
#define IMPOSSIBLE_ADDRESS (1ULL << 63)

static inline bool is_range(uint64_t address, uint64_t size)
{
    return address < IMPOSSIBLE_ADDRESS && size < IMPOSSIBLE_SIZE;
}

/* The entry's time becomes nanoseconds. It may be from an earlier round, and then is an estimate.
 */
static inline bool check_mapping(const struct merger *merger, const struct ring_reader *ring,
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
static inline bool read_preparation(struct ring_reader *ring, uint32_t mask,
                                    union record_header header)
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

/* False if the event is not one that EVENT_HEAP_CALLS can stand for. */
static inline bool take_as_call(const struct ring_event *event, struct heap_call *call)
{
    bool is_free = event->type == RECORD_FREE;

    *call = (struct heap_call){event->time,
                               event->words[0],
                               event->words[1],
                               event->stack,
                               event->cpu,
                               is_free,
                               is_free && event->flags & FLAG_TEMPORARY};
    return is_free || (event->type == RECORD_ALLOC && !(event->flags & FLAG_RESIZED) &&
                       event->stack != NO_STACK);
}

/* NO_STACK unless this is the header of a plain allocation from a stack that has its name. */
static inline uint32_t named_stack(const struct ring_reader *ring, union record_header header)
{
    const uint64_t fixed_bits = ~(union record_header){.cpu = -1, .kept = -1}.word;

    if (header.kept >= ring->numbered.count)
        return NO_STACK;

    const struct numbered_stack *numbered = &ring->numbered.items[header.kept];
    union record_header plain = {.type = RECORD_ALLOC, .flags = numbered->flags | FLAG_NUMBERED};

    return (header.word & fixed_bits) == plain.word ? numbered->name : NO_STACK;
}

/*
 * Frees, and allocations from numbered stacks, are nearly all of a busy ring. This reads as many as
 * come in a row by the time `limit`, with its state in registers. Whatever is odd about one ends
 * the row, and is left to read_next(). Gives the place for the next call.
 */
static inline struct heap_call *read_plain_records(struct merger *merger, struct ring_reader *ring,
                                                   uint32_t mask, uint64_t limit,
                                                   struct heap_call *call,
                                                   const struct heap_call *end)
{
    const uint64_t free_bits = ~(union record_header){.flags = FLAG_TEMPORARY, .cpu = -1}.word;
    const struct record_clock clock = merger->clock;
    const uint64_t *first = &ring->words[ring->tail & mask], *words = first;
    uint32_t in_a_row = MIN(ring->head - ring->tail, mask + 1 - (ring->tail & mask));
    uint64_t time = merger->time, last_ticks = ring->last_ticks, known_header = 0;
    uint32_t known_stack = NO_STACK;

    limit = MIN(limit, clock.latest.ticks - 1);
    if (ring->tid <= 0)
        return call;
    for (end = call + MIN(end - call, in_a_row / record_words[RECORD_ALLOC]); call < end; call++) {
        union record_header header = {.word = __atomic_load_n(&words[0], __ATOMIC_RELAXED)};
        uint64_t ticks = __atomic_load_n(&words[1], __ATOMIC_RELAXED);
        uint64_t address = __atomic_load_n(&words[2], __ATOMIC_RELAXED) & ARCH_POINTER_MASK;

        if (ticks > limit || ticks <= clock.previous.ticks)
            break;
        if ((header.word & free_bits) == RECORD_FREE) {
            call->is_free = true;
            call->is_temporary = header.flags & FLAG_TEMPORARY;
            words += record_words[RECORD_FREE];
        } else {
            uint64_t size = __atomic_load_n(&words[3], __ATOMIC_RELAXED);

            if (header.word != known_header) {
                known_header = header.word;
                known_stack = named_stack(ring, header);
            }
            if (known_stack == NO_STACK || !address || !is_range(address, size))
                break;
            call->size = size;
            call->stack = known_stack;
            call->is_free = call->is_temporary = false;
            words += record_words[RECORD_ALLOC];
        }
        __builtin_prefetch(words + PREFETCHED_WORDS);
        last_ticks = ticks;
        time = MAX(time,
                   clock.previous.ns + record_clock_duration(&clock, ticks - clock.previous.ticks));
        call->time = time;
        call->address = address;
        call->cpu = header.cpu;
    }
    if (words > first) {
        ring->tail += words - first;
        ring->last_ticks = last_ticks;
        ring->last_time = merger->time = time;
    }
    return call;
}
