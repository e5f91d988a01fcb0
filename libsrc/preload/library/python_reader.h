/*
 * Reads the interpreter's memory in place, for python/frame_walk.h. A bad pointer must not fault,
 * so the kernel is asked about each page once, and again after the program has unmapped it.
 */
#pragma once

#include "preload/library/stack_reader.h"

enum {
    READABLE_PAGES = 4096
};

/* The numbers of pages that are known to be readable, plus 1, each at the index of its low bits. */
struct python_reader {
    _Atomic uint64_t pages[READABLE_PAGES];
};

static NOINLINE bool learn_page(struct python_reader *reader, uint64_t page)
{
    if (!page || !is_readable_elsewhere(page * SMALLEST_PAGE, &(uint64_t){1}))
        return false;
    store_relaxed(&reader->pages[page % READABLE_PAGES], page + 1);
    return true;
}

INLINE bool has_page(struct python_reader *reader, uint64_t address)
{
    uint64_t page = address / SMALLEST_PAGE;

    return likely(load_relaxed(&reader->pages[page % READABLE_PAGES]) == page + 1) ||
           learn_page(reader, page);
}

INLINE const uint8_t *python_view(struct python_reader *reader, uint64_t address, uint8_t size)
{
    return has_page(reader, address) && (likely(address % SMALLEST_PAGE + size <= SMALLEST_PAGE) ||
                                         has_page(reader, address + size - 1))
               ? (const uint8_t *)address
               : NULL;
}

INLINE uint64_t python_word(struct python_reader *reader, uint64_t address)
{
    return python_view(reader, address, sizeof(uint64_t)) ? word_in_stack(address) : 0;
}
