#include "preload/ring_stacks.h"

enum {
    MOST_CACHED_STACKS = 1 << 22,
};

void ring_stacks_init(struct ring_reader *ring)
{
    ring->last.frames = xreallocarray(NULL, stack_capacity(&ring->channel->settings) + 1,
                                      sizeof(*ring->last.frames));
    ring->last.frames[0] = (struct mirrored_frame){0};
}

static void mirrored_stack_deinit(struct mirrored_stack *stack)
{
    free(stack->frames);
    python_mirror_deinit(&stack->python);
}

static void withdraw_numbers(struct ring_reader *ring)
{
    vec_each (numbered, &ring->numbered) {
        mirrored_stack_deinit(numbered->stack);
        free(numbered->stack);
    }
    vec_deinit(&ring->numbered);
    ring->numbered_frames = 0;
}

void ring_stacks_deinit(struct ring_reader *ring)
{
    mirrored_stack_deinit(&ring->last);
    withdraw_numbers(ring);
}

void merger_forget_stacks(struct channel_reader *channel)
{
    map_deinit(&channel->stacks);
    for (size_t i = 0; i < ARRAY_SIZE(channel->recent_stacks); i++)
        channel->recent_stacks[i].number = NO_STACK;
    vec_each (ring, &channel->rings)
        vec_each (numbered, &(*ring)->numbered)
            numbered->name = NO_STACK;
}

__attribute__((noinline)) uint32_t ring_stacks_name(struct merger *merger,
                                                    struct mirrored_stack *mirror,
                                                    const struct ring_event *event)
{
    struct channel_reader *channel = event->channel;
    uint64_t key = stack_key_of(mirror, event);
    const uint64_t *known = map_find(&channel->stacks, key);

    if (known)
        return *known;

    struct read_stack stack = {.depth = mirror->depth, .end = event->flags & FLAG_STACK};
    /* A frame of the library's own making comes on top of the walked ones. */
    uint32_t max_depth = channel->settings.max_depth;

    if (stack.depth > max_depth) {
        stack.depth = max_depth;
        stack.end = FLAG_STACK_TOO_DEEP;
    }
    merger->frames.count = 0;
    uint64_t *frames = vec_grow(&merger->frames, stack.depth + 1);

    for (uint32_t i = 0; i < stack.depth; i++)
        frames[i] = mirror->frames[mirror->depth - i].pc;
    stack.frames = frames;
    if (event->flags & FLAG_PYTHON)
        stack.python =
            python_mirror_stack(&mirror->python, &channel->python_codes, mirror->depth, max_depth);

    uint32_t number = merger->name_stack(event, &stack, merger->context);

    /* Forged stacks may differ without end in frames that are cut off. */
    if (channel->stacks.count >= MOST_CACHED_STACKS)
        map_deinit(&channel->stacks);
    if (number != NO_STACK)
        *map_insert(&channel->stacks, key, NULL) = number;
    return number;
}

__attribute__((noinline)) bool ring_stacks_number(struct ring_reader *ring, uint8_t flags,
                                                  uint64_t number)
{
    const struct mirrored_stack *last = &ring->last;
    size_t python_depth = flags & FLAG_PYTHON ? last->python.frames.count : 0;

    if (!number)
        withdraw_numbers(ring);
    ring->numbered_frames += last->depth + python_depth;
    if (number != ring->numbered.count || number >= MAX_NUMBERED_STACKS ||
        ring->numbered_frames > MAX_NUMBERED_FRAMES)
        return false;

    struct mirrored_stack copy = {xmemdup(last->frames, (last->depth + 1) * sizeof(*last->frames)),
                                  last->depth,
                                  {.end = last->python.end, .hash = last->python.hash}};

    if (python_depth)
        vec_append(&copy.python.frames, last->python.frames.items, python_depth);
    vec_push(&ring->numbered, {NO_STACK, flags, xmemdup(&copy, sizeof(copy))});
    return true;
}
