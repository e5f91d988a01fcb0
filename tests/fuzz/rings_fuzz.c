/* Rings that a target has written over. The input is rounds, each of a ring's index and words. */
#undef NDEBUG
#include <assert.h>

#include "fuzz.h"
#include "preload/merger.h"

static const struct settings settings = {.ring_count = 3, .ring_words = 64, .max_depth = 5};

/* Of the input. The words follow. */
struct piece {
    uint8_t ring, words;
    int8_t stray; /* is added to the head */
    uint8_t ends_round;
};

static uint32_t name_stack(const struct ring_event *event, const struct read_stack *stack,
                           void *context)
{
    uint64_t sum = 0;

    (void)context;
    assert(event->type == RECORD_ALLOC || event->type == RECORD_MAPPING);
    assert(stack->depth <= settings.max_depth && stack->end && stack->end <= FLAG_STACK);
    for (uint32_t i = 0; i < stack->depth; i++)
        sum += stack->frames[i];
    return sum % 7 ? sum % 7 : NO_STACK;
}

static void check_calls(const struct merger *merger, const struct ring_event *event, uint64_t *time)
{
    assert(event->tid > 0 && event->calls.first < event->calls.end);
    for (const struct heap_call *call = event->calls.first; call < event->calls.end; call++) {
        assert(call->time >= *time && call->time <= merger->clock.latest.ns);
        assert(call->is_free || (call->address && call->stack != NO_STACK));
        *time = call->time;
    }
}

/* Gives how many times the channel has ended. */
static int read_round(struct merger *merger, uint64_t *time)
{
    struct ring_event events[3];
    int ends = 0;

    merger_fix_time(merger);
    merger_begin_round(merger);
    for (size_t count; (count = merger_next(merger, events, ARRAY_SIZE(events)));) {
        for (const struct ring_event *event = events; event < events + count; event++) {
            assert(event->time >= *time && event->time <= merger->clock.latest.ns);
            assert(event->type && (event->type >= RECORD_TYPES || event->tid > 0));
            assert(event->type != RECORD_MAPPING || event->words[4] <= event->time);
            ends += event->type == EVENT_CHANNEL_END;
            *time = event->time;
            if (event->type == EVENT_HEAP_CALLS)
                check_calls(merger, event, time);
        }
    }
    return ends;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct channel *channel;
    uint32_t heads[3] = {0};
    struct merger merger;
    struct piece piece;
    uint64_t time = 0;
    int ends = 0;

    channel = channel ?: aligned_alloc(CACHE_LINE, channel_size(&settings));
    memset(channel, 0, offsetof(struct channel, maps));
    memset(channel->rings, 0, ARRAY_SIZE(heads) * sizeof(*channel->rings));
    memset(channel->words, 0, channel_size(&settings) - sizeof(*channel));
    channel->canary = PROTOCOL_VERSION;
    merger_init(&merger, false, name_stack, NULL);

    struct channel_reader *read = merger_add(&merger, channel, &settings, NULL);

    for (const uint8_t *end = data + size; end - data >= (ptrdiff_t)sizeof(piece);) {
        memcpy(&piece, data, sizeof(piece));
        data += sizeof(piece);

        uint32_t ring = piece.ring % ARRAY_SIZE(heads);
        uint64_t *words = channel_words(channel, &settings, ring);

        for (int i = 0; i < piece.words && end - data >= 8; i++, data += 8)
            memcpy(&words[heads[ring]++ % settings.ring_words], data, 8);
        channel->rings[ring].head = heads[ring] + piece.stray;
        channel->rings_used = piece.ring + 1;
        if (piece.ends_round & 1)
            ends += read_round(&merger, &time);
    }
    assert(!ends);
    read->is_ending = true;
    for (int i = 0; i < 2; i++)
        ends += read_round(&merger, &time);
    assert(ends == 1);
    merger_deinit(&merger);
    return 0;
}
