/* The free chunks that glibc keeps marked as used: in each thread's tcache, and in the fastbins. */
#include <inttypes.h>

#include "base/map.h"
#include "heap/dump/glibc.h"

enum {
    SMALL_BINS = 64,
    SAFE_LINKING_SHIFT = 12,
};

/* tcache_perthread_struct: a count for each bin, and then the head of each bin's list. */
static const struct tcache_layout {
    uint64_t chunk_size;
    unsigned bins, count_bits;
    bool counts_free_slots;
} tcache_layouts[] = {
    {0x250, SMALL_BINS, 8, false},      /* 2.26 to 2.29 */
    {0x290, SMALL_BINS, 16, false},     /* to 2.41 */
    {0x300, SMALL_BINS + 12, 16, true}, /* with bins for large chunks */
};

struct tcache {
    struct glibc *glibc;
    const struct tcache_layout *layout;
    uint64_t address;
};

/* A chunk is a little larger than was asked for if the rest was too small to split off. */
static struct tcache tcache_at(struct glibc *glibc, uint64_t block, uint64_t size)
{
    for (size_t i = 0; i < ARRAY_SIZE(tcache_layouts); i++)
        if (size - tcache_layouts[i].chunk_size <= CHUNK_ALIGNMENT)
            return (struct tcache){glibc, &tcache_layouts[i], block};
    return (struct tcache){0};
}

static uint64_t tcache_count(const struct tcache *tcache, unsigned bin)
{
    unsigned bits = tcache->layout->count_bits;

    return reader_word(&tcache->glibc->sieve->reader, tcache->address + bin * bits / 8) >>
               (bin * bits % 64) &
           ((1U << bits) - 1);
}

static uint64_t tcache_head(const struct tcache *tcache, unsigned bin)
{
    uint64_t heads = tcache->address + tcache->layout->bins * tcache->layout->count_bits / 8;

    return reader_word(&tcache->glibc->sieve->reader, heads + bin * WORD_SIZE);
}

/* The count that an empty bin has. The last one nearly always is. */
static uint64_t tcache_empty_count(const struct tcache *tcache)
{
    for (unsigned bin = tcache->layout->bins; tcache->layout->counts_free_slots && bin--;)
        if (!tcache_head(tcache, bin))
            return tcache_count(tcache, bin);
    return 0;
}

/* One bin may be at odds with its count, since the thread may have been stopped between the two. */
static bool looks_like_tcache(const struct tcache *tcache)
{
    uint64_t empty = tcache_empty_count(tcache);
    int odd = 0;

    for (unsigned bin = 0; bin < tcache->layout->bins; bin++) {
        uint64_t head = tcache_head(tcache, bin);

        odd += !head != (tcache_count(tcache, bin) == empty);
        if (odd > 1 || head % CHUNK_ALIGNMENT ||
            (head && !sieve_may_be_pointer(tcache->glibc->sieve, head)))
            return false;
    }
    return empty || !tcache->layout->counts_free_slots;
}

void glibc_note_cache_part(struct glibc *glibc, uint64_t block, uint64_t size)
{
    if (size > LARGEST_FAST_CHUNK) {
        struct tcache tcache = tcache_at(glibc, block, size);

        if (tcache.layout && looks_like_tcache(&tcache))
            vec_push(&glibc->tcaches, block);
        return;
    }
    /* A fastbin may have millions of chunks, which are too slow to read again one by one. */
    uint64_t word = reader_word(&glibc->sieve->reader, block);
    uint64_t link = word ^ block >> SAFE_LINKING_SHIFT;

    if (link % CHUNK_ALIGNMENT == 0 && sieve_may_be_pointer(glibc->sieve, link))
        vec_push(&glibc->fast_links, {block, word});
}

static int by_block(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* NULL unless a used chunk has its block there. `size` is the chunk's, or 0 for any. */
static struct heap_block *used_block(struct glibc *glibc, uint64_t address, uint64_t size)
{
    const struct dump *dump = glibc->sieve->dump;
    size_t started = blocks_up_to(&glibc->index, dump, address);
    struct heap_block *block = started ? &dump->blocks.items[started - 1] : NULL;

    return block && block->address == address && block->size &&
                   (!size || (uint64_t)block->size + WORD_SIZE == size)
               ? block
               : NULL;
}

/* A tcache's links point to blocks, and a fastbin's to their headers. */
static bool leads_to_a_chunk(struct glibc *glibc, uint64_t link)
{
    return used_block(glibc, link, 0) || used_block(glibc, link + CHUNK_HEADER, 0);
}

/* From 2.32 on, a link is stored XORed with its own address, shifted. */
static uint64_t next_in_list(struct glibc *glibc, const struct heap_block *block)
{
    uint64_t address = block->address;
    uint64_t word = glibc->first_words[block - glibc->sieve->dump->blocks.items]
                        ?: reader_word(&glibc->sieve->reader, address);
    uint64_t link = word ^ address >> SAFE_LINKING_SHIFT;
    bool is_plain = !word || (word % CHUNK_ALIGNMENT == 0 && !leads_to_a_chunk(glibc, link));

    return link && is_plain ? word : link;
}

typedef VEC(struct heap_block *) block_list;

/* Adds the chunks in all its bins. False if a list is not what the tcache says. */
static bool list_tcache(const struct tcache *tcache, block_list *cached)
{
    uint64_t empty = tcache_empty_count(tcache);

    for (unsigned bin = 0; bin < tcache->layout->bins; bin++) {
        uint64_t size = bin < SMALL_BINS ? CHUNK_MIN_SIZE + bin * CHUNK_ALIGNMENT : 0;
        int64_t left = llabs((int64_t)(tcache_count(tcache, bin) - empty));

        for (uint64_t at = tcache_head(tcache, bin); at;) {
            struct heap_block *block = used_block(tcache->glibc, at, size);

            if (!block || --left < -1)
                return false;
            vec_push(cached, block);
            at = next_in_list(tcache->glibc, block);
        }
        if (left > 1)
            return false;
    }
    return true;
}

/* The values in every thread's static thread-local storage that are among the tcaches noted. */
static void find_in_thread_storage(struct glibc *glibc, struct map *pointed_to)
{
    const struct dump *dump = glibc->sieve->dump;
    struct reader *reader = &glibc->sieve->reader;

    vec_each (thread, &dump->threads) {
        struct address_range range = thread_block_range(thread->thread_pointer, dump->tls_size);

        for (uint64_t at = range.start; reader_seek(reader, &at, range.end); at += WORD_SIZE) {
            uint64_t value = reader_word(reader, at);

            if (value &&
                bsearch(&value, glibc->tcaches.items, glibc->tcaches.count, WORD_SIZE, by_block))
                map_insert(pointed_to, value, NULL);
        }
    }
}

/* An empty one may be any block of zeros, so it counts only if a thread points to it. */
static void mark_tcaches(struct glibc *glibc)
{
    AUTO_VEC block_list cached = {0};
    CLEANUP(map_deinit) struct map pointed_to = {0};

    if (glibc->tcaches.count)
        find_in_thread_storage(glibc, &pointed_to);
    vec_each (address, &glibc->tcaches) {
        struct heap_block *block = used_block(glibc, *address, 0);
        struct tcache tcache = tcache_at(glibc, *address, block ? block->size + WORD_SIZE : 0);
        bool of_a_thread = map_find(&pointed_to, *address);

        cached.count = 0;
        if (!reader_in_time(&glibc->sieve->reader))
            return;
        if (!block || !tcache.layout || !list_tcache(&tcache, &cached) ||
            (cached.count < 2 && !of_a_thread))
            continue;
        dump_mark_metadata(glibc->sieve->dump, block);
        vec_each (free_block, &cached)
            block_mark_free(*free_block);
    }
}

static int mark_fastbins(struct glibc *glibc, const struct glibc_arena *arena, struct error *err)
{
    uint64_t bins = arena->address + glibc->top_offset - FASTBIN_COUNT * WORD_SIZE;

    for (unsigned bin = 0; bin < FASTBIN_COUNT; bin++) {
        uint64_t chunk = reader_word(&glibc->sieve->reader, bins + bin * WORD_SIZE);

        while (chunk) {
            struct heap_block *block =
                used_block(glibc, chunk + CHUNK_HEADER, CHUNK_MIN_SIZE + bin * CHUNK_ALIGNMENT);

            if (!block)
                return fail(err, "a list of free blocks leads to %#" PRIx64, chunk + CHUNK_HEADER);
            block_mark_free(block);
            chunk = next_in_list(glibc, block);
        }
    }
    return 0;
}

static void index_links(struct glibc *glibc)
{
    const struct dump *dump = glibc->sieve->dump;

    /* The target is stopped, and an index takes as long as a search for every 64th block. */
    if (glibc->fast_links.count > dump->blocks.count / 64)
        block_index_init(&glibc->index, dump);
    glibc->first_words = xcalloc(dump->blocks.count + 1, sizeof(*glibc->first_words));
    vec_each (link, &glibc->fast_links) {
        const struct heap_block *block = used_block(glibc, link->block, 0);

        if (block)
            glibc->first_words[block - dump->blocks.items] = link->word;
    }
}

int glibc_find_cached_chunks(struct glibc *glibc, struct error *err)
{
    index_links(glibc);
    mark_tcaches(glibc);
    vec_each (arena, &glibc->arenas)
        if (glibc_has_fastbins(glibc) && mark_fastbins(glibc, arena, err))
            return -1;
    return 0;
}
