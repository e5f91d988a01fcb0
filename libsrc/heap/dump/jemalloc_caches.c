/*
 * The free blocks that jemalloc keeps marked as used. Each thread has a bin for each size class in
 * its thread-local storage. A bin is three words, and points into a stack of blocks' addresses.
 */
#include "heap/dump/jemalloc.h"
#include "heap/sorted.h"

enum {
    BIN_SIZE = 3 * WORD_SIZE,
    FEWEST_BINS = 16,
    MAX_STACK_SIZE = UINT16_MAX,
};

struct bin {
    uint64_t first, end; /* the part of its stack that is in use */
    uint64_t lowest;     /* of its stack; 0 if it is not known */
};

/* From 5.3: the first item, a counter, and the low 16 bits of a mark and of the stack's bounds. */
static struct bin read_new_bin(struct reader *reader, uint64_t address)
{
    uint64_t first = reader_word(reader, address),
             marks = reader_word(reader, address + 2 * WORD_SIZE);

    return (struct bin){first, first + (uint16_t)((marks >> 32) - first),
                        first - (uint16_t)(first - (marks >> 16))};
}

/* Before: a mark and the number of items, a counter, and the stack's end. */
static struct bin read_old_bin(struct reader *reader, uint64_t address)
{
    uint64_t end = reader_word(reader, address + 2 * WORD_SIZE);

    return (struct bin){.first = end - (reader_word(reader, address) >> 32) * WORD_SIZE,
                        .end = end};
}

typedef struct bin bin_reader(struct reader *reader, uint64_t address);

/* The stacks lie one after the other. Gives how many bins from `address` on fit that. */
static size_t count_bins(struct sieve *sieve, uint64_t address, uint64_t end, bin_reader *read)
{
    uint64_t previous_end = 0;
    size_t count = 0;

    for (; address + BIN_SIZE <= end; address += BIN_SIZE, count++) {
        struct bin bin = read(&sieve->reader, address);

        if (!sieve_may_be_pointer(sieve, bin.first) || (bin.first | bin.end) % WORD_SIZE ||
            bin.end - bin.first > MAX_STACK_SIZE)
            break;
        if (count && (bin.first < previous_end || bin.end - previous_end - 1 > MAX_STACK_SIZE ||
                      (bin.lowest && bin.lowest != previous_end)))
            break;
        previous_end = bin.end;
    }
    return count;
}

/* The block that an item names, if it is one of the bin's size class. */
static struct heap_block *cached_block(struct jemalloc *jemalloc, uint64_t item, size_t size_class)
{
    uint64_t address = reader_word(&jemalloc->sieve->reader, item);
    const struct jemalloc_extent *extent = item_holding(&jemalloc->extents, address);
    struct heap_block *block = dump_block_at(jemalloc->sieve->dump, address);

    return extent && extent->size_class == size_class && block && block->address == address ? block
                                                                                            : NULL;
}

/*
 * An item may have been freed already, if the thread was stopped while it flushed the bin. The old
 * bins have little to be known by, so for those this is false unless there are items, all good.
 */
static bool mark_bins(struct jemalloc *jemalloc, uint64_t address, size_t count, bin_reader *read)
{
    struct reader *reader = &jemalloc->sieve->reader;
    struct heap_block *stacks = dump_block_at(jemalloc->sieve->dump, read(reader, address).first);
    AUTO_VEC VEC(struct heap_block *) cached = {0};

    for (size_t i = 0; i < count; i++) {
        struct bin bin = read(reader, address + i * BIN_SIZE);

        for (uint64_t item = bin.first; item < bin.end && !reader->failed; item += WORD_SIZE) {
            struct heap_block *block = cached_block(jemalloc, item, i);

            if (block)
                vec_push(&cached, block);
            else if (read == read_old_bin)
                return false;
        }
    }
    if (read == read_old_bin && !cached.count)
        return false;
    vec_each (block, &cached)
        block_mark_free(*block);
    if (stacks)
        dump_mark_metadata(jemalloc->sieve->dump, stacks);
    return true;
}

static void mark_cache_in(struct jemalloc *jemalloc, struct address_range range)
{
    bin_reader *read = jemalloc->is_before_5_3 ? read_old_bin : read_new_bin;
    struct reader *reader = &jemalloc->sieve->reader;

    for (uint64_t at = range.start; reader_seek(reader, &at, range.end); at += WORD_SIZE) {
        size_t count = count_bins(jemalloc->sieve, at, range.end, read);

        if (count >= FEWEST_BINS &&
            (!reader_in_time(reader) || mark_bins(jemalloc, at, count, read)))
            at += count * BIN_SIZE - WORD_SIZE;
    }
}

void jemalloc_find_cached_blocks(struct jemalloc *jemalloc)
{
    const struct dump *dump = jemalloc->sieve->dump;

    vec_each (thread, &dump->threads)
        if (jemalloc->extents.count)
            mark_cache_in(jemalloc, thread_block_range(thread->thread_pointer, dump->tls_size));
}
