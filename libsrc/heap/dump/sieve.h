/* Sifts memory: goes through it, and keeps only the words that may be pointers. */
#pragma once

#include "heap/dump/dump.h"

enum {
    FILTER_SLOTS = 1 << 15,
    FILTER_SHIFT = 21,
};

struct sieve {
    struct dump *dump;
    struct reader reader;
    /* A quick test for a value that may lie in a mapping of interest. It lets a few others pass. */
    uint64_t lowest, span;
    bool slots[FILTER_SLOTS];
};

struct sieve *sieve_create(struct dump *dump, struct scan_limits *limits);
void sieve_destroy(struct sieve **sieve);

static inline size_t filter_slot(uint64_t value)
{
    return (value >> FILTER_SHIFT) % FILTER_SLOTS;
}

static inline bool sieve_may_be_pointer(const struct sieve *sieve, uint64_t value)
{
    return value - sieve->lowest < sieve->span && sieve->slots[filter_slot(value)];
}

/* Ranges must come in rising order. `limit`, at or after `end`, is how far it may read ahead. */
void sieve_sift(struct sieve *sieve, uint64_t start, uint64_t end, uint64_t limit);

/* Fails the reader if the dump has grown too large for the memory that the scan may take. */
void sieve_check_memory(struct sieve *sieve);

struct word_cursor {
    size_t next; /* an index into the entries */
    uint64_t place, value;
};

/* Starts from all zeros. False at the end. */
static inline bool word_list_next(const struct word_list *words, struct word_cursor *cursor)
{
    const uint64_t value_mask = (1ULL << WORD_VALUE_BITS) - 1;

    if (cursor->next == words->entries.count)
        return false;
    uint64_t entry = words->entries.items[cursor->next++];

    if (entry >> WORD_VALUE_BITS == WORD_JUMP) {
        cursor->place = entry & value_mask;
        entry = words->entries.items[cursor->next++];
    }
    cursor->place += (entry >> WORD_VALUE_BITS) * WORD_SIZE;
    cursor->value = entry & value_mask;
    return true;
}
