/*
 * Reads the interpreter's memory in place, for python/frame_walk.h. A bad pointer must not fault,
 * so the kernel is asked about each page once, and again after the program has unmapped it.
 */
#pragma once

#include "preload/library/stacks/stack_reader.h"
#include "preload/library/writer.h"

enum {
    READABLE_PAGES = 4096,
    RECALLED_BITS = 12,
    PYTHON_DEBUG_HEADER = 16, /* what Python's debug hooks put before an object */
};

/*
 * The id of the code at an address holds while it has the same version. Before 3.12, it holds until
 * the address is given out again, if each object's allocation is recorded. Threads share these
 * with no lock.
 */
struct recalled_code {
    _Atomic uint64_t id, check; /* the second is the id, the address and the epoch, XORed */
};

struct python_memory {
    /* The numbers of pages that are known to be readable, plus 1, by their low bits. */
    _Atomic uint64_t pages[READABLE_PAGES];
    struct recalled_code codes[1 << RECALLED_BITS];
    _Atomic uint64_t unmappings; /* how often some of the pages may have gone */
    _Atomic bool knows_pages;    /* if not, the table has never been touched */
};

struct python_reader {
    struct python_memory *memory;
    struct python_lead *lead; /* if not NULL, each word that is read is added to it */
};

extern __attribute__((visibility("hidden"))) struct python_memory python_memory;

#define PLAIN_READER (&(struct python_reader){&python_memory, NULL})

/* Changes whenever allocations may have gone unseen. */
INLINE uint64_t recall_epoch(uint32_t version)
{
    return (thread.seen + thread.session_number) * 0x9e3779b97f4a7c15 + version;
}

INLINE struct recalled_code *recalled_at(const struct python_reader *reader, uint64_t address)
{
    return &reader->memory->codes[address * 0x9e3779b97f4a7c15 >> (64 - RECALLED_BITS)];
}

INLINE uint64_t python_recall(struct python_reader *reader, uint64_t address, uint32_t version)
{
    const struct recalled_code *code = recalled_at(reader, address);
    uint64_t id = load_relaxed(&code->id);

    return (load_relaxed(&code->check) ^ id ^ address) == recall_epoch(version) ? id : 0;
}

static NOINLINE bool learn_page(struct python_memory *memory, uint64_t page)
{
    if (!page || !is_readable_elsewhere(page * SMALLEST_PAGE, &(uint64_t){1}))
        return false;
    store_relaxed(&memory->knows_pages, true);
    store_relaxed(&memory->pages[page % READABLE_PAGES], page + 1);
    return true;
}

INLINE bool has_page(struct python_reader *reader, uint64_t address)
{
    uint64_t page = address / SMALLEST_PAGE;

    return likely(load_relaxed(&reader->memory->pages[page % READABLE_PAGES]) == page + 1) ||
           learn_page(reader->memory, page);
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
    bool is_readable = python_view(reader, address, sizeof(uint64_t));
    uint64_t word = is_readable ? word_in_stack(address) : 0;
    struct python_lead *lead = reader->lead;

    if (lead && (!is_readable || lead->count >= LEAD_WORDS))
        lead->count = LEAD_WORDS + 1;
    else if (lead)
        lead->checks[lead->count++] = (struct stack_check){address, word};
    return word;
}
