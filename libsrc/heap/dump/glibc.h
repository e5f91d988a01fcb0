/*
 * Walks glibc's malloc, from 2.26 on, without its symbols. Its structures are found by their shape,
 * and whatever is found must add up to the totals that glibc keeps.
 *
 * A chunk is two words and a block. The first word is the size of the chunk before, if that one is
 * free, and otherwise the end of that one's block. The second is this chunk's size and flags.
 */
#pragma once

#include "heap/dump/block_index.h"
#include "heap/dump/sieve.h"

enum {
    CHUNK_HEADER = 2 * WORD_SIZE,
    CHUNK_ALIGNMENT = 2 * WORD_SIZE,
    CHUNK_MIN_SIZE = 4 * WORD_SIZE,
    CHUNK_PREVIOUS_IN_USE = 1,
    CHUNK_IS_MAPPED = 2,
    CHUNK_FLAGS = 7,
    FASTBIN_COUNT = 10,
};

struct glibc_arena {
    uint64_t address, top;
    uint64_t system_mem; /* the size of all its stretches */
};

/* A small chunk whose first word could be a link of a fastbin. */
struct fast_link {
    uint64_t block, word;
};

/* All zeros, with `sieve`, to begin. */
struct glibc {
    struct sieve *sieve;
    VEC(struct glibc_arena) arenas; /* the main one first; in the order of the dump's */
    uint64_t top_offset;            /* of an arena's `top`, which tells the version */
    const struct vma *globals;      /* the mapping with the main arena */

    VEC(uint64_t) tcaches; /* the blocks that look like a thread's cache */
    VEC(struct fast_link) fast_links;
    /* For following the lists, which lead all over the heap. */
    struct block_index index;
    uint64_t *first_words; /* by block: that of its fast_link, or 0 */
    VEC(struct area) mapped_chunks;
    VEC(struct address_range) gaps; /* in the main arena, where the program called sbrk() */
};

void glibc_deinit(struct glibc *glibc);

/* Called in this order. The two in the middle take turns, in the order of addresses. */

/* Adds the arenas and their areas to the dump. There may be none. */
int glibc_find_arenas(struct glibc *glibc, struct error *err);

/* Adds the blocks of an AREA_CHUNKS, and sifts them. */
int glibc_walk_chunks(struct glibc *glibc, const struct area *area, struct error *err);

/* Sifts memory of no known use, and adds the chunks there that have a mapping of their own. */
void glibc_sift_between_areas(struct glibc *glibc, uint64_t start, uint64_t end);

/* Marks the chunks in the tcaches and the fastbins, which look used. */
int glibc_find_cached_chunks(struct glibc *glibc, struct error *err);

/* Corrects the areas by what the walk has found. */
void glibc_finish_areas(struct glibc *glibc);

/* Shared by the walker's files. */

static inline uint64_t chunk_size(uint64_t size_word)
{
    return size_word & ~(uint64_t)CHUNK_FLAGS;
}

static inline bool glibc_has_fastbins(const struct glibc *glibc)
{
    return glibc->top_offset > FASTBIN_COUNT * WORD_SIZE;
}

/* Moves `*chunk` on to where the main arena's chunks go on after a gap. -1 if they do not. */
int glibc_resume_after_gap(struct glibc *glibc, uint64_t *chunk, uint64_t end);

/* Notes a used chunk that may belong to a cache. */
void glibc_note_cache_part(struct glibc *glibc, uint64_t block, uint64_t size);

enum {
    LARGEST_FAST_CHUNK = CHUNK_MIN_SIZE + (FASTBIN_COUNT - 1) * CHUNK_ALIGNMENT,
    LARGEST_TCACHE_CHUNK = 0x300 + CHUNK_ALIGNMENT,
};
