#include "heap/dump/dump.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "heap/dump/glibc.h"
#include "heap/dump/jemalloc.h"
#include "heap/dump/thread_stacks.h"
#include "heap/sorted.h"

/* The most that the graph, and later the dominators, take for each. Measured, with a margin. */
enum {
    MEMORY_AT_LEAST = 8 << 20,
    MEMORY_PER_BLOCK = 52,
    MEMORY_PER_WORD = 16,

    WORTH_RESERVING = 16 << 20,
};

const char *const allocator_names[ALLOCATOR_JEMALLOC + 1] = {"glibc", "jemalloc"};

void dump_deinit(struct dump *dump)
{
    address_space_deinit(&dump->space);
    thread_list_deinit(&dump->threads);
    vec_deinit(&dump->areas);
    vec_deinit(&dump->arenas);
    vec_deinit(&dump->blocks);
    vec_deinit(&dump->metadata);
    vec_deinit(&dump->words.entries);
    vec_deinit(&dump->outside_pointers);
    *dump = (struct dump){0};
}

uint64_t dump_memory_needed(const struct dump *dump)
{
    return MEMORY_AT_LEAST + dump->blocks.count * MEMORY_PER_BLOCK +
           dump->words.entries.count * MEMORY_PER_WORD + dump->areas.count * sizeof(struct area) +
           dump->space.runs.count * sizeof(struct page_run);
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

bool dump_sort_areas(struct dump *dump)
{
    vec_sort(&dump->areas, by_start);
    for (size_t i = 1; i < dump->areas.count; i++)
        if (dump->areas.items[i - 1].end > dump->areas.items[i].start)
            return false;
    return true;
}

struct heap_block *dump_block_at(const struct dump *dump, uint64_t address)
{
    size_t started = count_up_to(&dump->blocks, address, address);
    struct heap_block *block = started ? &dump->blocks.items[started - 1] : NULL;

    return block && address - block->address < MAX((uint64_t)block->size, 1) ? block : NULL;
}

void dump_mark_metadata(struct dump *dump, struct heap_block *block)
{
    if (block->size)
        vec_push(&dump->metadata, {block->address, (uint64_t)block->address + block->size});
    block_mark_free(block);
}

void dump_remove_marked_blocks(struct dump *dump)
{
    size_t kept = 0;

    vec_each (block, &dump->blocks)
        if (block->size)
            dump->blocks.items[kept++] = *block;
    dump->blocks.count = kept;
    vec_sort(&dump->metadata, by_start);
}

struct walkers {
    struct sieve *sieve;
    struct glibc glibc;
    struct jemalloc jemalloc;
};

static void walkers_deinit(struct walkers *walkers)
{
    glibc_deinit(&walkers->glibc);
    jemalloc_deinit(&walkers->jemalloc);
    sieve_destroy(&walkers->sieve);
}

static int read_area(struct walkers *walkers, const struct area *area, struct error *err)
{
    switch (area->kind) {
    case AREA_CHUNKS:
        return glibc_walk_chunks(&walkers->glibc, area, err);
    case AREA_SLAB:
    case AREA_EXTENT:
        jemalloc_walk_extent(&walkers->jemalloc, area);
        return 0;
    case AREA_STACK:
        sieve_sift(walkers->sieve, area->start, area->end, area->end);
        return 0;
    default:
        return 0;
    }
}

/* One pass in the order of addresses, so that the blocks and the words need no sorting. */
static int read_in_order(struct walkers *walkers, struct error *err)
{
    struct dump *dump = walkers->sieve->dump;
    uint64_t done = 0;

    walkers->sieve->reader.pass.start_ns = monotonic_ns();
    vec_each (area, &dump->areas) {
        glibc_sift_between_areas(&walkers->glibc, done, area->start);
        if (read_area(walkers, area, err) || walkers->sieve->reader.failed)
            return -1;
        done = area->end;
    }
    glibc_sift_between_areas(&walkers->glibc, done, 1ULL << WORD_VALUE_BITS);
    walkers->sieve->reader.pass.start_ns = 0;
    return 0;
}

static int walk(struct walkers *walkers, struct error *err)
{
    struct dump *dump = walkers->sieve->dump;

    if (!dump->spares_walkers &&
        (glibc_find_arenas(&walkers->glibc, err) || jemalloc_find_extents(&walkers->jemalloc, err)))
        return -1;
    if (!dump_sort_areas(dump))
        return fail(err, "two parts of the heap overlap");
    thread_stacks_find(dump, &walkers->sieve->reader);
    if (read_in_order(walkers, err) || glibc_find_cached_chunks(&walkers->glibc, err))
        return -1;
    glibc_finish_areas(&walkers->glibc);
    jemalloc_find_cached_blocks(&walkers->jemalloc);
    return 0;
}

/*
 * Room for the most that there can be, which costs nothing until it is used. Huge pages save the
 * page faults that would otherwise be a fifth of the pause. Without the room, an array just grows.
 */
static void *reserve(size_t *capacity, size_t count, size_t item_size)
{
    void *items = count * item_size >= WORTH_RESERVING ? malloc(count * item_size) : NULL;
    size_t page = getpagesize();

    if (items)
        madvise((char *)items - (uintptr_t)items % page, count * item_size, MADV_HUGEPAGE);
    *capacity = items ? count : 0;
    return items;
}

static void reserve_arrays(struct dump *dump, uint64_t readable, uint64_t memory)
{
    __auto_type words = &dump->words.entries;

    words->items =
        reserve(&words->capacity, MIN(readable / WORD_SIZE, memory / MEMORY_PER_WORD), WORD_SIZE);
    dump->blocks.items =
        reserve(&dump->blocks.capacity, MIN(readable / CHUNK_MIN_SIZE, memory / MEMORY_PER_BLOCK),
                sizeof(struct heap_block));
}

int dump_read(struct dump *dump, struct scan_limits *limits, struct error *err)
{
    struct sieve *sieve = sieve_create(dump, limits);
    CLEANUP(walkers_deinit) struct walkers walkers = {sieve, {.sieve = sieve}, {.sieve = sieve}};

    reserve_arrays(dump, sieve->reader.total, limits->memory);

    int result = walk(&walkers, err);

    /* A reader that has failed gives zeros, which look like damage. */
    if (reader_check(&sieve->reader, err))
        return -1;
    if (result) {
        AUTO_FREE char *damage = xstrdup(err->message);

        error_format(err,
                     "the heap does not add up: %s; if another scan says the same, the program has "
                     "overwritten it, and AddressSanitizer can find where",
                     damage);
    }
    return result;
}
