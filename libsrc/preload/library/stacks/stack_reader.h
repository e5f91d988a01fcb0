/*
 * Reads words of the thread's stack, and never faults. On the thread's own stack that costs one
 * comparison. Elsewhere, as on a fibre's or a signal's, the kernel is asked about each page, each
 * time, since such a stack may have been unmapped since the last walk.
 */
#pragma once

#include "preload/library/per_thread.h"

struct stack_reader {
    uint64_t low, span; /* a word of the own stack begins less than `span` bytes above `low` */
    uint64_t known_page;
    bool is_confined; /* to the own stack, so that any other read fails */
    bool has_strayed; /* from the own stack */
    /* Where the latest reads of each kind were. */
    uint64_t word_at, word, peek_at, peeked;
};

#pragma GCC visibility push(hidden)

/* Makes the thread's bounds reach down to `sp`, if that is on its own stack. */
void learn_stack_bounds(uint64_t sp);

/* `known_page` is one that is readable, and may be changed to another. */
bool is_readable_elsewhere(uint64_t address, uint64_t *known_page);

#pragma GCC visibility pop

INLINE struct stack_reader stack_reader_at(uint64_t sp, bool is_confined)
{
    const struct stack_bounds *own = &thread.stack;

    if (!is_confined && unlikely(sp - own->low >= own->top - own->low))
        learn_stack_bounds(sp);
    return (struct stack_reader){own->low, own->top > own->low ? own->top - own->low - 7 : 0,
                                 .known_page = (sp - 1) & -(uint64_t)SMALLEST_PAGE, is_confined};
}

INLINE bool stack_has(struct stack_reader *reader, uint64_t address)
{
    if (likely(address - reader->low < reader->span))
        return true;
    if (reader->is_confined) {
        reader->has_strayed = true;
        return false;
    }

    uint64_t page = reader->known_page;
    bool is_readable = is_readable_elsewhere(address, &page);

    reader->known_page = page;
    reader->has_strayed = true;
    return is_readable;
}

INLINE uint64_t word_in_stack(uint64_t address)
{
    uint64_t word;

    /* NOLINTNEXTLINE(clang-analyzer-unix.cstring.NullArg): it is known to be readable */
    __builtin_memcpy(&word, (const void *)address, sizeof(word));
    return word;
}

INLINE uint64_t stack_word(struct stack_reader *reader, uint64_t address)
{
    reader->word_at = address;
    reader->word = stack_has(reader, address) ? word_in_stack(address) : 0;
    return reader->word;
}

INLINE uint64_t stack_peek(struct stack_reader *reader, uint64_t address)
{
    reader->peek_at = address;
    reader->peeked = stack_has(reader, address) ? word_in_stack(address) : 0;
    return reader->peeked;
}
