#include "preload/library/stacks/stack_cache.h"

#include "preload/library/python/python_stack.h"
#include "preload/library/stacks/stack.h"

enum {
    FIRST_PLACE = 1,
    LARGEST_STACK = (sizeof(struct cached_stack) + MAX_CACHED_CHECKS * sizeof(struct stack_check)) /
                    sizeof(uint64_t),
};

_Static_assert(STACK_CACHE_WORDS <= UINT16_MAX, "a place fits a slot");

void stack_cache_reset(struct writer *writer, uint64_t stamp)
{
    const struct session *session = writer->session;
    struct stack_cache *cache = &writer->cache;

    cache->memory = &session->stack_caches[writer - session->writers];
    for (uint32_t i = 0; cache->count && i < STACK_SLOTS; i++)
        cache->memory->slots[i] = 0;
    cache->count = cache->frames = 0;
    cache->used = FIRST_PLACE;
    cache->stamp = stamp;
    cache->latest = cache->repeated = NULL;
}

/*
 * Return addresses come first. A saved frame pointer matters to only some of the stacks that pass
 * through a frame, and in the others its changing value would lead to ever new candidates.
 */
static void copy_native_checks(struct stack_check *to, const struct last_stack *last)
{
    for (uint32_t level = last->reusable; level--;) {
        uint32_t first = level ? last->frames[level - 1].checks_end : 0;

        if (first < last->frames[level].checks_end)
            *to++ = last->checks[first];
    }
    for (uint32_t level = last->reusable; level--;)
        for (uint32_t i = level ? last->frames[level - 1].checks_end : 0;
             ++i < last->frames[level].checks_end;)
            *to++ = last->checks[i];
}

static uint32_t shared_checks(const struct cached_stack *a, const struct cached_stack *b)
{
    uint32_t count = 0;

    while (count < a->count && count < b->count &&
           a->checks[count].address == b->checks[count].address &&
           a->checks[count].value == b->checks[count].value)
        count++;
    return count;
}

/* False if the writer's last stack cannot be checked later. */
static bool copy_last_stack(struct cached_stack *stack, const struct writer *writer, uint8_t flags)
{
    const struct known_frame *frame = &writer->stack.frames[writer->stack.reusable - 1];

    if (frame->checks_end > MAX_CACHED_CHECKS)
        return false;
    *stack = (struct cached_stack){.pc = frame->pc,
                                   .sp = frame->sp,
                                   .frame_pointer = frame->frame_pointer,
                                   .needs_frame_pointer = frame->needs_frame_pointer,
                                   .native_count = frame->checks_end,
                                   .count = frame->checks_end};
    copy_native_checks(stack->checks, &writer->stack);
    if (!runs_python(writer->session))
        return true;

    int added = copy_python_checks(stack->checks + stack->count, MAX_CACHED_CHECKS - stack->count,
                                   writer, flags);

    stack->count += added;
    return added >= 0;
}

void stack_cache_offer(struct writer *writer, struct stack_miss miss, uint8_t flags)
{
    struct stack_cache *cache = &writer->cache;
    struct stack_cache_memory *memory = cache->memory;
    uint16_t *slot = stack_slot(memory, miss.key);
    uint16_t *seen = &memory->seen[(miss.key >> 32) * STACK_SLOTS >> 32], bits = miss.key >> 32;

    if (*seen != bits || *slot) {
        *seen = bits;
        return;
    }

    uint32_t frames = writer->stack.reusable + (flags & FLAG_PYTHON ? writer->python.count : 0);

    if (frames > MAX_CACHED_CHECKS)
        return;
    if (cache->count == MAX_NUMBERED_STACKS || cache->frames + frames > MAX_NUMBERED_FRAMES ||
        cache->used + LARGEST_STACK > STACK_CACHE_WORDS) {
        stack_cache_reset(writer, cache->stamp);
        return;
    }

    struct cached_stack *stack = cached_stack_at(memory, cache->used);

    if (!copy_last_stack(stack, writer, flags) ||
        !write_short(writer, RECORD_NUMBER_STACK, flags, cache->count))
        return;
    stack->key = miss.key;
    stack->parent = miss.parent;
    stack->shared = miss.parent ? shared_checks(stack, cached_stack_at(memory, miss.parent)) : 0;
    stack->header = (union record_header){
        .type = RECORD_ALLOC, .flags = flags | FLAG_NUMBERED, .kept = cache->count++};
    cache->frames += frames;
    *slot = cache->used;
    cache->used += (sizeof(*stack) + stack->count * sizeof(*stack->checks)) / sizeof(uint64_t);
}
