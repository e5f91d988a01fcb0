/* Finds glibc's arenas, and the stretches of memory that each one's chunks fill. */
#include <inttypes.h>
#include <sys/param.h>

#include "heap/dump/glibc.h"
#include "heap/sorted.h"

/* struct malloc_state from `top` on, which has not changed since 2.23. Offsets are from there. */
enum {
    BIN_COUNT = 127,
    ARENA_BINS = 2 * WORD_SIZE,
    ARENA_LAST_BIN = ARENA_BINS + (BIN_COUNT - 1) * 2 * WORD_SIZE,
    ARENA_NEXT = ARENA_LAST_BIN + 4 * WORD_SIZE,
    ARENA_SYSTEM_MEM = ARENA_NEXT + 3 * WORD_SIZE,
    ARENA_MAX_SYSTEM_MEM = ARENA_SYSTEM_MEM + WORD_SIZE,
    ARENA_END = ARENA_MAX_SYSTEM_MEM + WORD_SIZE,
};

/* heap_info, which begins each stretch of an arena other than the main one. */
enum {
    HEAP_ARENA = 0,
    HEAP_PREVIOUS = WORD_SIZE,
    HEAP_SIZE = 2 * WORD_SIZE,
    HEAP_MAX_HEADER = 8 * WORD_SIZE,
};

enum {
    MAX_ARENAS = 1 << 16,
    MAX_GLOBALS_SIZE = 64 << 20,
};

#define ARENA_NONCONTIGUOUS (2ULL << 32) /* in its first word, above the lock */

/* Before `top` are a lock and flags, up to 2.42 the fastbins, and from 2.27 a flag for those. */
static const uint64_t top_offsets[] = {12 * WORD_SIZE, WORD_SIZE, 11 * WORD_SIZE};

static uint64_t word_at(struct glibc *glibc, uint64_t address)
{
    return reader_word(&glibc->sieve->reader, address);
}

void glibc_deinit(struct glibc *glibc)
{
    vec_deinit(&glibc->arenas);
    vec_deinit(&glibc->tcaches);
    vec_deinit(&glibc->fast_links);
    block_index_deinit(&glibc->index);
    free(glibc->first_words);
    vec_deinit(&glibc->mapped_chunks);
    vec_deinit(&glibc->gaps);
}

/* An empty bin points to itself, as if it were the links of a chunk. The last is always empty. */
static bool is_empty_bin(struct glibc *glibc, uint64_t bin)
{
    return word_at(glibc, bin) == bin - CHUNK_HEADER &&
           word_at(glibc, bin + WORD_SIZE) == bin - CHUNK_HEADER;
}

/* Follows `next` from the main arena. False unless that leads through arenas and back. */
static bool read_ring(struct glibc *glibc, uint64_t main_arena)
{
    uint64_t arena = main_arena;

    glibc->arenas.count = 0;
    do {
        uint64_t top = arena + glibc->top_offset;
        uint64_t system_mem = word_at(glibc, top + ARENA_SYSTEM_MEM);

        if (arena % WORD_SIZE || !is_empty_bin(glibc, top + ARENA_LAST_BIN) ||
            glibc->arenas.count == MAX_ARENAS)
            return false;
        vec_push(&glibc->arenas, {arena, word_at(glibc, top), system_mem});
        arena = word_at(glibc, top + ARENA_NEXT);
    } while (arena != main_arena);
    return true;
}

static bool find_ring_in(struct glibc *glibc, const struct vma *vma)
{
    for (uint64_t at = vma->start; reader_seek(&glibc->sieve->reader, &at, vma->end);
         at += WORD_SIZE) {
        if (!is_empty_bin(glibc, at) || is_empty_bin(glibc, at + 2 * WORD_SIZE))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(top_offsets); i++) {
            glibc->top_offset = top_offsets[i];
            glibc->globals = vma;
            if (read_ring(glibc, at - ARENA_LAST_BIN - glibc->top_offset))
                return true;
        }
    }
    glibc->arenas.count = 0;
    return false;
}

/* In libc's data, or else in any file's, for a static program. */
static bool find_ring(struct glibc *glibc)
{
    for (int in_libc = 1; in_libc >= 0; in_libc--)
        vec_each (vma, &glibc->sieve->dump->space.vmas)
            if (vma->kind == VMA_FILE && vma->writable && !vma->shared &&
                vma->end - vma->start <= MAX_GLOBALS_SIZE &&
                (strstr(vma->path, "/libc.so") || strstr(vma->path, "/libc-2.")) == in_libc &&
                find_ring_in(glibc, vma))
                return true;
    return false;
}

static void add_area(struct glibc *glibc, struct area area)
{
    if (area.start < area.end)
        vec_push(&glibc->sieve->dump->areas, area);
}

/* A stretch is aligned to its largest size: 64 MiB, or four huge pages. */
static uint64_t heap_of_top(struct glibc *glibc, const struct glibc_arena *arena)
{
    for (uint64_t alignment = 1ULL << 32; alignment >= 1 << 20; alignment /= 2) {
        uint64_t heap = arena->top & -alignment;

        if (word_at(glibc, heap + HEAP_ARENA) == arena->address &&
            arena->top - heap < word_at(glibc, heap + HEAP_SIZE))
            return heap;
    }
    return 0;
}

static int add_heaps(struct glibc *glibc, uint32_t index, struct error *err)
{
    const struct glibc_arena *arena = &glibc->arenas.items[index];
    const struct address_space *space = &glibc->sieve->dump->space;
    uint64_t header = arena->address % space->page_size; /* the arena follows the first one */
    uint64_t left = arena->system_mem, later = 0;
    /* Each stretch has a written page and two areas, so more than this can only be a cycle. */
    size_t most = 2 * glibc->sieve->reader.total / space->page_size;

    for (uint64_t heap = heap_of_top(glibc, arena); heap && header <= HEAP_MAX_HEADER;
         heap = word_at(glibc, heap + HEAP_PREVIOUS)) {
        uint64_t size = word_at(glibc, heap + HEAP_SIZE), first = heap + header;

        if (first == arena->address)
            first = roundup(first + glibc->top_offset + ARENA_END, CHUNK_ALIGNMENT);
        if ((heap | size) % space->page_size ||
            word_at(glibc, heap + HEAP_ARENA) != arena->address || size > left ||
            !address_space_is_anonymous(space, heap, heap + size) ||
            glibc->sieve->dump->areas.count > most)
            break;
        add_area(glibc, (struct area){heap, first, AREA_METADATA, .owner = index});
        add_area(glibc, (struct area){first, heap + size, AREA_CHUNKS, index, later});
        later = first;
        left -= size;
    }
    return left || !later ? fail(err, "the arena at %#" PRIx64 " lacks %" PRIu64 " of its bytes",
                                 arena->address, left)
                          : 0;
}

/*
 * If chunks lead from `start` to the top chunk, or to the two headers that close a stretch, gives
 * where they end. Otherwise 0.
 */
static uint64_t end_of_chunks(struct glibc *glibc, uint64_t start, uint64_t limit)
{
    const uint64_t fence = CHUNK_HEADER;

    if (!(word_at(glibc, start + WORD_SIZE) & CHUNK_PREVIOUS_IN_USE))
        return 0;
    for (uint64_t chunk = start, size; chunk < limit; chunk += size) {
        uint64_t header = word_at(glibc, chunk + WORD_SIZE);

        size = header & ~(uint64_t)CHUNK_PREVIOUS_IN_USE;
        if (size % CHUNK_ALIGNMENT || !size || size > limit - chunk)
            return 0;
        if (chunk == glibc->arenas.items[0].top)
            return chunk + size;
        if (size == fence && chunk > start &&
            chunk_size(word_at(glibc, chunk + 3 * WORD_SIZE)) == fence)
            return chunk +
                   (chunk_size(word_at(glibc, chunk + 5 * WORD_SIZE)) == fence ? 3 : 2) * fence;
        if (size == fence)
            return 0;
    }
    return 0;
}

/* Searches a range for stretches of the main arena, at multiples of `step`. */
static void add_stretches_in(struct glibc *glibc, uint64_t start, uint64_t end, uint64_t step)
{
    struct reader *reader = &glibc->sieve->reader;

    for (uint64_t at = roundup(start, step); reader_seek(reader, &at, end) && !reader->failed;) {
        uint64_t stretch_end = word_at(glibc, at) ? 0 : end_of_chunks(glibc, at, end);

        if (stretch_end)
            add_area(glibc, (struct area){at, stretch_end, AREA_CHUNKS, .owner = 0});
        at = stretch_end ? roundup(stretch_end, step) : at + step;
    }
}

int glibc_resume_after_gap(struct glibc *glibc, uint64_t *chunk, uint64_t end)
{
    struct reader *reader = &glibc->sieve->reader;

    for (; reader_seek(reader, chunk, end) && !reader->failed; *chunk += CHUNK_ALIGNMENT)
        if (end_of_chunks(glibc, *chunk, end))
            return 0;
    return -1;
}

/*
 * The main arena is one stretch that grows by brk(). Where brk() fails, glibc goes on in mappings
 * of its own, and keeps no list of them. One that the search misses stays a root.
 */
static int add_main_arena(struct glibc *glibc, struct error *err)
{
    const struct glibc_arena *arena = &glibc->arenas.items[0];
    const struct address_space *space = &glibc->sieve->dump->space;
    uint64_t end = arena->top + chunk_size(word_at(glibc, arena->top + WORD_SIZE));
    uint64_t start = roundup(end - arena->system_mem, CHUNK_ALIGNMENT);

    add_area(glibc, (struct area){arena->address, arena->address + glibc->top_offset + ARENA_END,
                                  AREA_METADATA, .owner = 0});
    if (!arena->system_mem)
        return 0;
    if (word_at(glibc, arena->address) & ARENA_NONCONTIGUOUS) {
        vec_each (vma, &space->vmas)
            if (vma->kind == VMA_ANONYMOUS && vma->writable)
                add_stretches_in(glibc, vma->start, vma->end,
                                 strcmp(vma->path, "[heap]") ? space->page_size : CHUNK_ALIGNMENT);
        return 0;
    }
    if (arena->top < start || !address_space_is_anonymous(space, start, end))
        return fail(err, "the main arena's top chunk, at %#" PRIx64 ", has a wrong size",
                    arena->top);
    add_area(glibc, (struct area){start, end, AREA_CHUNKS, .owner = 0});
    return 0;
}

int glibc_find_arenas(struct glibc *glibc, struct error *err)
{
    if (!find_ring(glibc))
        return 0;
    /* glibc puts each new arena right after the main one. */
    for (uint32_t i = 0; i < glibc->arenas.count; i++)
        vec_push(&glibc->sieve->dump->arenas, {ALLOCATOR_GLIBC, i ? glibc->arenas.count - i : 0});
    if (add_main_arena(glibc, err))
        return -1;
    for (uint32_t i = 1; i < glibc->arenas.count; i++)
        if (add_heaps(glibc, i, err))
            return -1;
    return 0;
}
