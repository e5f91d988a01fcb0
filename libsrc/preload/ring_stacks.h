/* The merger's copies of the stacks that a ring has carried: the last one, and the numbered ones.
 */
#pragma once

#include "account/accounting.h"
#include "preload/merger.h"

void ring_stacks_init(struct ring_reader *ring);
void ring_stacks_deinit(struct ring_reader *ring);

/* For RECORD_NUMBER_STACK. False if it makes no sense. */
bool ring_stacks_number(struct ring_reader *ring, uint8_t flags, uint64_t number);

/* Asks the stack_namer, unless it has named that stack of the event's channel before. */
uint32_t ring_stacks_name(struct merger *merger, struct mirrored_stack *mirror,
                          const struct ring_event *event);

static inline uint64_t word_at(const struct ring_reader *ring, uint32_t mask, uint32_t position)
{
    return __atomic_load_n(&ring->words[position & mask], __ATOMIC_RELAXED);
}

static inline uint64_t stack_key_of(const struct mirrored_stack *stack,
                                    const struct ring_event *event)
{
    return stack->frames[stack->depth].hash + (event->flags & FLAG_STACK) + (event->type << 8) +
           (event->flags & FLAG_PYTHON ? stack->python.hash : 0);
}

static inline bool read_numbered_stack(struct merger *merger, struct ring_reader *ring,
                                       union record_header header, struct ring_event *event)
{
    if (header.type != RECORD_ALLOC || header.added || header.kept >= ring->numbered.count)
        return false;

    struct numbered_stack *numbered = &ring->numbered.items[header.kept];

    if (numbered->flags != (header.flags & (FLAG_STACK | FLAG_PYTHON)))
        return false;
    if (numbered->name == NO_STACK)
        numbered->name = ring_stacks_name(merger, numbered->stack, event);
    event->stack = numbered->name;
    return true;
}

/* `end` is the position after the record. */
static inline bool read_stack(struct merger *merger, struct ring_reader *ring, uint32_t mask,
                              union record_header header, uint32_t end, struct ring_event *event)
{
    struct channel_reader *channel = ring->channel;
    struct mirrored_stack *last = &ring->last;

    if (header.flags & FLAG_NUMBERED)
        return read_numbered_stack(merger, ring, header, event);
    if (header.kept > last->depth ||
        header.kept + header.added > stack_capacity(&channel->settings))
        return false;

    struct mirrored_frame *frame = &last->frames[header.kept];
    uint64_t hash = frame->hash;

    for (uint32_t i = 1; i <= header.added; i++) {
        uint64_t pc = word_at(ring, mask, end - i);

        hash = hash_mix(hash, pc);
        frame[i] = (struct mirrored_frame){pc, hash};
    }
    last->depth = header.kept + header.added;

    uint64_t key = stack_key_of(last, event);
    struct recent_stack *recent =
        &channel->recent_stacks[hash_number(key) % ARRAY_SIZE(channel->recent_stacks)];

    if (recent->key != key || recent->number == NO_STACK)
        *recent = (struct recent_stack){key, ring_stacks_name(merger, last, event)};
    event->stack = recent->number;
    return true;
}
