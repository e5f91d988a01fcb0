/*
 * A loop allocates from the same few stacks in turn, so the last stack alone is often met late. A
 * thread therefore keeps the stacks that have come twice, each with all the words that its walk has
 * read. One whose words still stand is sent by its number, with no walk.
 *
 * They form a trie. The first candidate is found by the caller's registers, and each next one by
 * the word at which the one before has failed.
 */
#pragma once

#include "preload/library/stacks/stack_reader.h"
#include "preload/library/writer.h"

enum {
    STACK_SLOTS = 4 * MAX_NUMBERED_STACKS,
    STACK_CACHE_WORDS = 1 << 15,
    MAX_CACHED_CHECKS = 192,
};

struct cached_stack {
    uint64_t key, pc, sp, frame_pointer;
    union record_header header; /* of an allocation from it */
    uint16_t parent;            /* the candidate before it, or 0 */
    uint16_t shared;            /* how many of their first checks are the same */
    uint16_t native_count, count;
    bool needs_frame_pointer;
    /* The native ones, which lie in the thread's stack, and then Python's. Innermost first. */
    struct stack_check checks[];
};

/* A stack is known by its place in `words`, where none is at 0. */
struct stack_cache_memory {
    uint16_t slots[STACK_SLOTS]; /* by key, with open addressing */
    uint16_t seen[STACK_SLOTS];  /* some bits of the keys that have been missed */
    uint64_t words[STACK_CACHE_WORDS];
};

/* Where a stack that was not found belongs. */
struct stack_miss {
    uint64_t key;
    uint16_t parent;
};

#pragma GCC visibility push(hidden)

/* Empties it. It then holds until `stamp` changes. */
void stack_cache_reset(struct writer *writer, uint64_t stamp);

/* After a record with the stack that was missed, which is now the writer's last. */
void stack_cache_offer(struct writer *writer, struct stack_miss miss, uint8_t flags);

#pragma GCC visibility pop

INLINE struct cached_stack *cached_stack_at(struct stack_cache_memory *memory, uint32_t place)
{
    return (struct cached_stack *)&memory->words[place];
}

INLINE uint64_t stack_key(uint64_t first, uint64_t second)
{
    return (first ^ second << 20) * 0x9e3779b97f4a7c15;
}

/* The slot with that key, or the free one for it. */
INLINE uint16_t *stack_slot(struct stack_cache_memory *memory, uint64_t key)
{
    uint32_t at = (key >> 32) * STACK_SLOTS >> 32;

    while (memory->slots[at] && cached_stack_at(memory, memory->slots[at])->key != key)
        at = (at + 1) % STACK_SLOTS;
    return &memory->slots[at];
}

/* The index of the first check that fails, or `count`. All their addresses must be readable. */
INLINE uint32_t first_failure(const struct stack_check *checks, uint32_t count)
{
    const struct stack_check *check = checks, *end = checks + count;

#define DIFFERS(i) (word_in_stack(check[i].address) ^ check[i].value)
    for (const struct stack_check *fours_end = end - count % 4; check < fours_end; check += 4)
        if (DIFFERS(0) | DIFFERS(1) | DIFFERS(2) | DIFFERS(3))
            break;
    while (check < end && !DIFFERS(0))
        check++;
#undef DIFFERS
    return check - checks;
}

/* The same from `at` on, where an address is readable only if the checks before it hold. */
INLINE uint32_t first_failure_in_order(const struct stack_check *checks, uint32_t at,
                                       uint32_t count)
{
    const struct stack_check *check = checks + at, *end = checks + count;

#pragma GCC unroll 4
    for (; check < end; check++)
        if (word_in_stack(check->address) != check->value)
            break;
    return check - checks;
}

/* For a stack that has no words of Python's. */
INLINE bool is_cached_stack(const struct cached_stack *stack, struct origin origin)
{
    struct walk walk = walk_from_origin(origin);

    return stack->pc == walk.pc && stack->sp == walk.sp &&
           (!stack->needs_frame_pointer ||
            stack->frame_pointer == walk_frame_pointer(&walk).value) &&
           first_failure(stack->checks, stack->count) == stack->count;
}

/*
 * NULL if the thread's stack is none of them. `held` is how many of the candidate's checks are
 * known to hold, and `word` is the one in which it has differed. The search ends, since a candidate
 * was always added after its parent.
 */
INLINE const struct cached_stack *stack_cache_find(struct stack_cache_memory *memory,
                                                   struct origin origin, struct stack_miss *miss)
{
    struct walk walk = walk_from_origin(origin);
    uint64_t key = stack_key(walk.pc, walk.sp);

    for (uint32_t parent = 0, held = 0, place;; parent = place) {
        place = *stack_slot(memory, key);

        const struct cached_stack *stack = cached_stack_at(memory, place);
        uint64_t word = walk_frame_pointer(&walk).value;

        if (!place || stack->parent != parent || stack->pc != walk.pc || stack->sp != walk.sp) {
            *miss = (struct stack_miss){key, parent};
            return NULL;
        }
        held = held < stack->shared ? held : stack->shared;
        if (!stack->needs_frame_pointer || stack->frame_pointer == word) {
            if (held < stack->native_count)
                held += first_failure(stack->checks + held, stack->native_count - held);
            if (held >= stack->native_count)
                held = first_failure_in_order(stack->checks, held, stack->count);
            if (held == stack->count)
                return stack;
            word = word_in_stack(stack->checks[held].address);
        }
        key = stack_key(word, (uint64_t)place << 28 | held);
    }
}
