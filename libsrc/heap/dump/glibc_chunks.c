/* Goes through glibc's chunks, one after the other. */
#include <inttypes.h>
#include <sys/param.h>

#include "heap/dump/glibc.h"
#include "heap/sorted.h"

static int wrong_size(uint64_t chunk, uint64_t header, struct error *err)
{
    return fail(err, "the block at %#" PRIx64 " has the size %#" PRIx64, chunk + CHUNK_HEADER,
                header);
}

/*
 * Walks from `*at` to the top chunk or to the headers that close a stretch, and leaves `*at` there.
 * Used chunks are sifted together, when a free one comes or the window has to move.
 */
static int walk_stretch(struct glibc *glibc, uint64_t *at, uint64_t end, uint64_t top,
                        struct error *err)
{
    struct sieve *sieve = glibc->sieve;
    struct reader *reader = &sieve->reader;
    uint64_t chunk = *at, unsifted = chunk, header = reader_word(reader, chunk + WORD_SIZE);

    while (chunk != top && chunk_size(header) != CHUNK_HEADER) {
        uint64_t size = chunk_size(header), next = chunk + size;

        if (size < CHUNK_MIN_SIZE || header & (WORD_SIZE | CHUNK_IS_MAPPED) ||
            size > MIN(end - chunk - CHUNK_HEADER, MAX_BLOCK_SIZE))
            return wrong_size(chunk, header, err);
        uint64_t next_header = reader_word(reader, next + WORD_SIZE);

        /* A stretch of another arena may end in a chunk that was too small to free. */
        if (next + CHUNK_HEADER == end && size == CHUNK_MIN_SIZE && !chunk_size(next_header))
            break;
        if (next_header & CHUNK_PREVIOUS_IN_USE) {
            dump_add_block(sieve->dump, chunk + CHUNK_HEADER, size - WORD_SIZE);
            if (size <= LARGEST_TCACHE_CHUNK)
                glibc_note_cache_part(glibc, chunk + CHUNK_HEADER, size);
        } else if (reader_word(reader, next) == size) {
            sieve_sift(sieve, unsifted, chunk + WORD_SIZE, end);
            unsifted = next + WORD_SIZE;
        } else {
            return wrong_size(next, next_header, err);
        }
        if (!reader_window_has(reader, next + WORD_SIZE)) {
            sieve_sift(sieve, unsifted, next + WORD_SIZE, end);
            unsifted = next + WORD_SIZE;
            if (!reader_window_has(reader, unsifted))
                reader_move(reader, unsifted, end);
            sieve_check_memory(sieve);
        }
        chunk = next;
        header = next_header;
    }
    sieve_sift(sieve, unsifted, chunk + WORD_SIZE, end);
    *at = chunk;
    return 0;
}

/* What the program took with sbrk() lies between two stretches. It is kept as a root. */
static int cross_gap(struct glibc *glibc, uint64_t *chunk, uint64_t end, struct error *err)
{
    uint64_t gap = *chunk + 2 * CHUNK_HEADER;

    if (chunk_size(reader_word(&glibc->sieve->reader, *chunk + 3 * WORD_SIZE)) != CHUNK_HEADER)
        return wrong_size(*chunk, CHUNK_HEADER, err);
    *chunk = gap;
    if (glibc_resume_after_gap(glibc, chunk, end))
        return fail(err, "no chunks follow those that end at %#" PRIx64, gap);
    sieve_sift(glibc->sieve, gap, *chunk, end);
    vec_push(&glibc->gaps, {gap, *chunk});
    return 0;
}

int glibc_walk_chunks(struct glibc *glibc, const struct area *area, struct error *err)
{
    uint64_t top = glibc->arenas.items[area->owner].top;
    bool has_top = top >= area->start && top < area->end;

    for (uint64_t chunk = area->start;;) {
        if (walk_stretch(glibc, &chunk, area->end, top, err))
            return -1;
        uint64_t header = reader_word(&glibc->sieve->reader, chunk + WORD_SIZE);

        if (chunk == top ? chunk + chunk_size(header) == area->end
                         : !has_top && area->end - chunk <= 3 * CHUNK_HEADER)
            return 0;
        if (chunk == top || area->owner || area->end - chunk <= 3 * CHUNK_HEADER)
            return wrong_size(chunk, header, err);
        if (cross_gap(glibc, &chunk, area->end, err))
            return -1;
    }
}

/*
 * The size of the mapping at `base`, if the chunk at `offset` in it says that it fills the rest.
 * From 2.43 on, its size leaves out a header's worth, and its first word may have a flag.
 */
static uint64_t mapping_size(struct glibc *glibc, uint64_t base, uint64_t offset)
{
    struct reader *reader = &glibc->sieve->reader;
    uint64_t header = reader_word(reader, base + offset + WORD_SIZE);
    uint64_t size = offset + chunk_size(header) + (glibc_has_fastbins(glibc) ? 0 : CHUNK_HEADER);

    return (header & CHUNK_FLAGS) == CHUNK_IS_MAPPED && header <= MAX_BLOCK_SIZE &&
                   chunk_size(header) >= CHUNK_MIN_SIZE && size % reader->space->page_size == 0 &&
                   (reader_word(reader, base + offset) & ~1ULL) == offset
               ? size
               : 0;
}

/* Adds the chunk whose mapping begins at `base`, if there is one, and gives its end. Else 0. */
static uint64_t add_mapped_chunk(struct glibc *glibc, uint64_t base, uint64_t limit)
{
    uint64_t size = mapping_size(glibc, base, 0), block = base + CHUNK_HEADER;

    /* memalign() leaves the first header in place, and writes another before the block. */
    for (uint64_t alignment = 2 * CHUNK_ALIGNMENT; alignment < size; alignment *= 2) {
        uint64_t aligned = roundup(base + CHUNK_HEADER, alignment);

        for (uint64_t at = aligned; at <= aligned + alignment; at += alignment) {
            uint64_t whole = mapping_size(glibc, base, at - CHUNK_HEADER - base);

            if (whole && block == base + CHUNK_HEADER) {
                block = at;
                size = whole;
            }
        }
    }
    if (!size || size > limit - base ||
        !address_space_is_anonymous(&glibc->sieve->dump->space, base, base + size))
        return 0;
    dump_add_block(glibc->sieve->dump, block, base + size - block);
    vec_push(&glibc->mapped_chunks, {base, base + size, AREA_MAPPED_CHUNK, .owner = NO_OWNER});
    return base + size;
}

/* The kernel joins neighbouring mappings, so such a chunk may begin at any page. */
void glibc_sift_between_areas(struct glibc *glibc, uint64_t start, uint64_t end)
{
    struct sieve *sieve = glibc->sieve;
    uint64_t page = sieve->dump->space.page_size;

    for (uint64_t at = start, next; reader_seek(&sieve->reader, &at, end); at = next) {
        next = glibc->arenas.count && at % page == 0 ? add_mapped_chunk(glibc, at, end) : 0;
        next = next ?: MIN(end, at / page * page + page);
        sieve_sift(sieve, at, next, end);
    }
}

/*
 * glibc's parameters have the sum of those mappings, and then its highest value. In 2.43 the sum
 * creeps up with each realloc(), so it may be a little higher.
 */
static bool glibc_agrees_on(struct glibc *glibc, uint64_t sum)
{
    const uint64_t usual_threshold = 128 << 10;
    struct reader *reader = &glibc->sieve->reader;
    const struct vma *globals = glibc->globals;

    for (uint64_t at = globals->start; reader_seek(reader, &at, globals->end); at += WORD_SIZE) {
        uint64_t word = reader_word(reader, at);

        if (word - sum < usual_threshold && reader_word(reader, at + WORD_SIZE) >= word)
            return true;
    }
    return false;
}

/* Splits the main arena's area at each gap. */
static void cut_out_gaps(struct glibc *glibc)
{
    struct dump *dump = glibc->sieve->dump;
    AUTO_VEC VEC(struct area) cut = {0};

    vec_each (gap, &glibc->gaps) {
        struct area *area = item_holding(&dump->areas, gap->start);

        if (area && gap->start < gap->end) {
            vec_push(&cut, {area->start, gap->start, AREA_CHUNKS, area->owner, gap->end});
            area->start = gap->end;
        }
    }
    vec_append(&dump->areas, cut.items, cut.count);
}

void glibc_finish_areas(struct glibc *glibc)
{
    struct dump *dump = glibc->sieve->dump;
    uint64_t sum = 0;

    vec_each (area, &glibc->mapped_chunks)
        sum += area->end - area->start;
    /* Then one of them may be other data that looks like a chunk, so none is called leaked. */
    if (sum && !glibc_agrees_on(glibc, sum))
        vec_each (area, &glibc->mapped_chunks)
            vec_push(&dump->outside_pointers, {area->end - 1, HELD_BY_ALLOCATOR});
    cut_out_gaps(glibc);
    vec_append(&dump->areas, glibc->mapped_chunks.items, glibc->mapped_chunks.count);
    dump_sort_areas(dump);
}
