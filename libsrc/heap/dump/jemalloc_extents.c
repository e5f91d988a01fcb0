#include <inttypes.h>
#include <sys/param.h>

#include "base/map.h"
#include "heap/dump/jemalloc.h"
#include "heap/sorted.h"

/* edata_t, an extent's record. */
enum {
    RECORD_BITS = 0,
    RECORD_ADDRESS = WORD_SIZE,
    RECORD_SIZE = 2 * WORD_SIZE, /* its low bits are a serial number */
    RECORD_FREE_BITMAP = 8 * WORD_SIZE,
    RECORD_ALIGNMENT = 64,

    BITS_ARENA_MASK = 0xfff,
    BITS_SLAB = 0x1000,
};

/* base_block_t: a size, a link, and a record of the part that is still unused. */
enum {
    BASE_ALIGNMENT = 2 << 20,
    BASE_RECORD = 2 * WORD_SIZE,
};

/* A leaf of the radix tree has a record's address, with the size class above and flags below. */
enum {
    LEAF_ADDRESS_BITS = 48,
    LEAF_SLAB = 1,
};

/*
 * A jemalloc that was built on a CPU with 57-bit addresses, as Debian 13's was, has wide leaves:
 * the record's address, and then a word with the rest. Before 5.3 its upper half says if it is a
 * slab.
 */
enum {
    WIDE_LEAF_SIZE = 2 * WORD_SIZE,
    WIDE_LEAVES_IN_NODE = 1 << 15,
    WIDE_CLASS_SHIFT = 5,
    WIDE_BITS_END = 1 << 13,
};

enum {
    LARGEST_CLASS = 160, /* beyond 1 TiB. An unused extent has a class past all the real ones. */
    MAX_SLAB_BLOCKS = 8192,
    READ_AHEAD = 64 << 10,
};

void jemalloc_deinit(struct jemalloc *jemalloc)
{
    vec_deinit(&jemalloc->base);
    vec_deinit(&jemalloc->extents);
    map_deinit(&jemalloc->pointed_to);
}

/* There are four classes to each doubling. */
uint64_t jemalloc_class_size(uint32_t size_class, uint64_t quantum)
{
    if (quantum > WORD_SIZE && size_class-- == 0)
        return WORD_SIZE;
    if (size_class < 4)
        return (size_class + 1) * quantum;
    return (size_class % 4 + 5) * quantum << (size_class / 4 - 1);
}

static void find_base(struct jemalloc *jemalloc)
{
    struct reader *reader = &jemalloc->sieve->reader;
    uint64_t next = 0;

    vec_each (run, &reader->space->runs) {
        for (next = roundup(MAX(next, run->start), BASE_ALIGNMENT); next < run->end;) {
            uint64_t size = reader_word(reader, next);
            uint64_t unused = reader_word(reader, next + BASE_RECORD + RECORD_ADDRESS);
            uint64_t unused_size = reader_word(reader, next + BASE_RECORD + RECORD_SIZE);
            bool is_base = size % BASE_ALIGNMENT == 0 && unused_size < size &&
                           unused + unused_size == next + size &&
                           address_space_is_anonymous(reader->space, next, next + size);

            if (is_base)
                vec_push(&jemalloc->base, {next, next + size});
            next += is_base ? size : BASE_ALIGNMENT;
        }
    }
}

/* As a record has it, before the size; or as a set of unused extents does, after a serial number.
 */
static bool is_an_extents_address(struct reader *reader, uint64_t place)
{
    uint64_t page = reader->space->page_size, next = reader_word(reader, place + WORD_SIZE);

    if (place % RECORD_ALIGNMENT == RECORD_ADDRESS && next >= page && next <= MAX_BLOCK_SIZE)
        return true;
    return reader_word(reader, place) % page == 0 &&
           reader_word(reader, place - WORD_SIZE) <= UINT32_MAX;
}

static bool looks_like_wide_leaf(struct reader *reader, uint64_t place)
{
    uint64_t rest = place % WIDE_LEAF_SIZE ? 0 : reader_word(reader, place + WORD_SIZE);

    return rest && rest >> 32 <= 1 && (uint32_t)rest < WIDE_BITS_END;
}

static void read_wide_leaves(struct jemalloc *jemalloc, const struct address_range *base)
{
    struct reader *reader = &jemalloc->sieve->reader;
    uint64_t previous = 0;

    for (uint64_t at = base->start; reader_seek(reader, &at, base->end); at += WORD_SIZE) {
        uint64_t word = reader_word(reader, at);

        if (word % RECORD_ALIGNMENT || !item_holding(&jemalloc->base, word))
            continue;
        if (!looks_like_wide_leaf(reader, at)) {
            map_insert(&jemalloc->pointed_to, word, NULL);
            previous = 0;
        } else if (word != TAKE_LEAVING(previous, word)) {
            uint64_t rest = reader_word(reader, at + WORD_SIZE);

            vec_push(&jemalloc->extents,
                     {.record = word,
                      .wide_leaf = at,
                      .size_class = (uint8_t)(rest >> 32 ? rest : rest >> WIDE_CLASS_SHIFT)});
        }
    }
}

/* Other pairs of words look like a wide leaf. A true one is where its extent's first page belongs.
 */
static bool is_in_a_node(struct jemalloc *jemalloc, uint64_t leaf, uint64_t start)
{
    struct reader *reader = &jemalloc->sieve->reader;
    uint64_t node = leaf - start / reader->space->page_size % WIDE_LEAVES_IN_NODE * WIDE_LEAF_SIZE;

    /* Records are pointed to as well, and have an address in their second word. */
    return map_find(&jemalloc->pointed_to, node) &&
           reader_word(reader, node + WORD_SIZE) >> 33 == 0;
}

/*
 * Records of extents that have gone stay in the base, so only those that a leaf names count. No
 * plain pointer looks like a leaf. Pointers out of the base hold the blocks that jemalloc uses
 * itself, unless they are the addresses of extents.
 */
static void read_base(struct jemalloc *jemalloc, const struct address_range *base)
{
    struct sieve *sieve = jemalloc->sieve;
    uint64_t previous = 0;

    for (uint64_t at = base->start; reader_seek(&sieve->reader, &at, base->end); at += WORD_SIZE) {
        uint64_t word = reader_word(&sieve->reader, at);
        uint64_t size_class = word >> LEAF_ADDRESS_BITS;
        uint64_t target = word & ((1ULL << LEAF_ADDRESS_BITS) - RECORD_ALIGNMENT);

        if (word == TAKE_LEAVING(previous, word) || !sieve_may_be_pointer(sieve, target))
            continue;
        if (!item_holding(&jemalloc->base, target)) {
            if (!size_class && !is_an_extents_address(&sieve->reader, at))
                vec_push(&sieve->dump->outside_pointers, {word, HELD_BY_ALLOCATOR});
        } else if ((size_class || word & LEAF_SLAB) && size_class <= UINT8_MAX) {
            vec_push(&jemalloc->extents, {.record = target, .size_class = size_class});
        } else {
            jemalloc->wide_leaves += looks_like_wide_leaf(&sieve->reader, at);
        }
    }
}

static int by_record(const void *left, const void *right)
{
    const struct jemalloc_extent *a = left, *b = right;

    return COMPARE(a->record, b->record) ?: COMPARE(a->size_class, b->size_class);
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct jemalloc_extent *)left)->start,
                   ((const struct jemalloc_extent *)right)->start);
}

static void read_records(struct jemalloc *jemalloc)
{
    struct reader *reader = &jemalloc->sieve->reader;
    uint64_t page = reader->space->page_size, previous = 0;
    size_t kept = 0;

    vec_sort(&jemalloc->extents, by_record);
    vec_each (extent, &jemalloc->extents) {
        uint64_t record = extent->record;

        if (record == previous || !reader_seek(reader, &record, record + READ_AHEAD) ||
            record != extent->record)
            continue;
        extent->bits = reader_word(reader, record + RECORD_BITS);
        extent->first_block = reader_word(reader, record + RECORD_ADDRESS);
        extent->start = extent->first_block / page * page;
        if (extent->wide_leaf && !is_in_a_node(jemalloc, extent->wide_leaf, extent->start))
            continue;
        previous = record;
        extent->end = extent->start + reader_word(reader, record + RECORD_SIZE) / page * page;
        if (extent->end - extent->start <= MAX_BLOCK_SIZE &&
            address_space_is_anonymous(reader->space, extent->start, extent->end))
            jemalloc->extents.items[kept++] = *extent;
    }
    jemalloc->extents.count = kept;
    vec_sort(&jemalloc->extents, by_start);
}

/* Where a record's bits have the extent's state, 0 if it is in use, and after that its class. */
static const struct record_layout {
    unsigned state_shift, class_shift;
} record_layouts[] = {
    {17, 20}, /* 5.3 */
    {16, 18}, /* 5.1 and 5.2 */
    {15, 17}, /* 5.0 */
};

/* A leaf's class is the record's while the extent is in use, and may be stale afterwards. */
static void read_classes(struct jemalloc *jemalloc)
{
    size_t agreeing[ARRAY_SIZE(record_layouts)] = {0}, best = 0;

    for (size_t i = 0; i < ARRAY_SIZE(record_layouts); i++) {
        vec_each (extent, &jemalloc->extents)
            agreeing[i] +=
                (uint8_t)(extent->bits >> record_layouts[i].class_shift) == extent->size_class;
        best = agreeing[i] > agreeing[best] ? i : best;
    }
    struct record_layout layout = record_layouts[best];

    jemalloc->is_before_5_3 = best > 0;
    vec_each (extent, &jemalloc->extents) {
        bool is_unused = extent->bits % (1U << layout.class_shift) >> layout.state_shift;

        extent->size_class = is_unused ? UINT8_MAX : (uint8_t)(extent->bits >> layout.class_shift);
        extent->is_slab = extent->bits & BITS_SLAB;
    }
}

/* A slab is the fewest pages that its blocks fill without a rest. */
static bool class_fits(const struct jemalloc_extent *extent, uint64_t quantum, uint64_t page)
{
    uint64_t size = extent->end - extent->start;
    uint64_t block_size = jemalloc_class_size(extent->size_class, quantum);

    if (extent->is_slab)
        return size % block_size == 0 && size / block_size <= MAX_SLAB_BLOCKS &&
               size == block_size / MIN(block_size & -block_size, page) * page;
    return size <= block_size + page && size > block_size / 5 * 4;
}

static size_t count_misfits(const struct jemalloc *jemalloc, uint64_t quantum)
{
    size_t misfits = 0;

    vec_each (extent, &jemalloc->extents)
        misfits += extent->size_class <= LARGEST_CLASS &&
                   !class_fits(extent, quantum, jemalloc->sieve->dump->space.page_size);
    return misfits;
}

static int set_block_sizes(struct jemalloc *jemalloc, struct error *err)
{
    uint64_t quantum = count_misfits(jemalloc, WORD_SIZE) < count_misfits(jemalloc, 2 * WORD_SIZE)
                           ? WORD_SIZE
                           : 2 * WORD_SIZE;

    vec_each (extent, &jemalloc->extents) {
        uint64_t size = extent->end - extent->first_block;

        if (extent->size_class > LARGEST_CLASS) {
            extent->first_block = 0;
            extent->is_slab = false;
            continue;
        }
        extent->block_size = jemalloc_class_size(extent->size_class, quantum);
        if (!extent->is_slab)
            extent->block_size = MIN(extent->block_size, size);
        else if (extent->first_block != extent->start || size % extent->block_size ||
                 size / extent->block_size > MAX_SLAB_BLOCKS)
            return fail(err, "jemalloc's slab at %#" PRIx64 " has a wrong size", extent->start);
    }
    return 0;
}

static void add_areas(struct jemalloc *jemalloc)
{
    struct dump *dump = jemalloc->sieve->dump;
    CLEANUP(map_deinit) struct map arenas = {0};
    bool added;

    vec_each (base, &jemalloc->base)
        vec_push(&dump->areas, {base->start, base->end, AREA_METADATA, .owner = NO_OWNER});
    vec_each (extent, &jemalloc->extents) {
        uint32_t arena = extent->bits & BITS_ARENA_MASK;
        uint64_t *index = map_insert(&arenas, arena, &added);

        if (added) {
            *index = dump->arenas.count;
            vec_push(&dump->arenas, {ALLOCATOR_JEMALLOC, arena});
        }
        vec_push(&dump->areas, {extent->start, extent->end,
                                extent->is_slab ? AREA_SLAB : AREA_EXTENT, .owner = *index});
    }
}

int jemalloc_find_extents(struct jemalloc *jemalloc, struct error *err)
{
    find_base(jemalloc);
    vec_each (base, &jemalloc->base)
        read_base(jemalloc, base);
    if (jemalloc->wide_leaves > jemalloc->extents.count)
        vec_each (base, &jemalloc->base)
            read_wide_leaves(jemalloc, base);
    read_records(jemalloc);
    read_classes(jemalloc);
    if (set_block_sizes(jemalloc, err))
        return -1;
    if (jemalloc->extents.count)
        add_areas(jemalloc);
    return 0;
}

void jemalloc_walk_extent(struct jemalloc *jemalloc, const struct area *area)
{
    struct sieve *sieve = jemalloc->sieve;
    const struct jemalloc_extent *extent = item_holding(&jemalloc->extents, area->start);

    if (!extent || !extent->block_size)
        return;
    uint64_t size = extent->block_size, block = extent->first_block, unsifted = block,
             free_bits = 0;
    uint64_t count = extent->is_slab ? (extent->end - block) / size : 1;

    for (uint64_t i = 0; i < count; i++, block += size) {
        if (extent->is_slab && i % 64 == 0)
            free_bits = reader_word(&sieve->reader, extent->record + RECORD_FREE_BITMAP + i / 8);
        if (free_bits >> i % 64 & 1) {
            sieve_sift(sieve, unsifted, block, area->end + READ_AHEAD);
            unsifted = block + size;
        } else {
            dump_add_block(sieve->dump, block, size);
        }
    }
    sieve_sift(sieve, unsifted, block, area->end + READ_AHEAD);
    sieve_check_memory(sieve);
}
