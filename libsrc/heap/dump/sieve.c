#include "heap/dump/sieve.h"

#include <sys/param.h>

/* Blocks are in anonymous memory, unless the window knows better, and vtables are in files. */
static bool may_be_pointed_to(const struct vma *vma)
{
    return vma->kind != VMA_DEVICE && vma->kind != VMA_MEMSCOPE &&
           vma->end >> WORD_VALUE_BITS == 0 &&
           (vma->kind != VMA_ANONYMOUS || vma->writable || vma->anonymous || vma->swapped);
}

struct sieve *sieve_create(struct dump *dump, struct scan_limits *limits)
{
    struct sieve *sieve = xcalloc(1, sizeof(*sieve));

    sieve->dump = dump;
    reader_init(&sieve->reader, &dump->space, limits);
    vec_each (vma, &dump->space.vmas) {
        if (!may_be_pointed_to(vma))
            continue;
        uint64_t slots = ((vma->end - 1) >> FILTER_SHIFT) - (vma->start >> FILTER_SHIFT) + 1;

        sieve->lowest = sieve->lowest ?: vma->start;
        sieve->span = vma->end - sieve->lowest;
        for (uint64_t i = 0; i < MIN(slots, FILTER_SLOTS); i++)
            sieve->slots[filter_slot(vma->start + (i << FILTER_SHIFT))] = true;
    }
    return sieve;
}

void sieve_destroy(struct sieve **sieve)
{
    reader_deinit(&(*sieve)->reader);
    free(TAKE(*sieve));
}

void sieve_check_memory(struct sieve *sieve)
{
    struct reader *reader = &sieve->reader;

    reader->failed =
        reader->failed ||
        limits_check_memory(reader->limits, dump_memory_needed(sieve->dump), &reader->error);
}

/* Most of a pause is spent here and in the kernel's copying. */
static void keep_pointers(struct sieve *sieve, uint64_t place, const uint64_t *words, size_t count)
{
    struct word_list *list = &sieve->dump->words;
    __auto_type entries = &list->entries;
    const uint64_t lowest = sieve->lowest, span = sieve->span;
    uint64_t last = list->last_place;

    if (entries->capacity - entries->count < count + 1) {
        entries->capacity = entries->capacity * 2 + count + 1;
        entries->items = xreallocarray(entries->items, entries->capacity, WORD_SIZE);
    }
    uint64_t *out = entries->items + entries->count;

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        uint64_t value = words[i] & ARCH_POINTER_MASK;

        if (__builtin_expect(value - lowest >= span, 1) || !sieve->slots[filter_slot(value)])
            continue;
        uint64_t gap = (place + i * WORD_SIZE - last) / WORD_SIZE;

        last = place + i * WORD_SIZE;
        if (gap >= WORD_JUMP) {
            *out++ = (uint64_t)WORD_JUMP << WORD_VALUE_BITS | last;
            gap = 0;
        }
        *out++ = gap << WORD_VALUE_BITS | value;
    }
    entries->count = out - entries->items;
    list->last_place = last;
}

void sieve_sift(struct sieve *sieve, uint64_t start, uint64_t end, uint64_t limit)
{
    const struct reader_buffer *window = &sieve->reader.window;

    start = roundup(start, WORD_SIZE);
    while (start < end && reader_seek(&sieve->reader, &start, limit) && start < end) {
        uint64_t count = howmany(MIN(end, window->start + window->size) - start, WORD_SIZE);

        keep_pointers(sieve, start, window->words + (start - window->start) / WORD_SIZE, count);
        sieve_check_memory(sieve);
        start += count * WORD_SIZE;
    }
}
