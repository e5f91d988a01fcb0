#include "heap/dump/thread_stacks.h"

#include <sys/param.h>

#include "base/map.h"
#include "heap/sorted.h"

enum {
    RECORD_WITHIN = 8192, /* of its stack's end */
    SMALLEST_STACK = 16384,
};

struct finder {
    struct dump *dump;
    struct reader *reader;
    VEC(struct area) found;
    struct map live_stacks; /* by their ends */
};

/*
 * The C library keeps its record of a thread at the top of the stack that it made for it. In the
 * record, in glibc and in musl, the start and the size of that stack stand side by side.
 */
static struct address_range stack_around(struct finder *finder, struct address_range record)
{
    for (uint64_t at = record.start; at < record.end; at += WORD_SIZE) {
        uint64_t start = reader_word(finder->reader, at);
        uint64_t size = reader_word(finder->reader, at + WORD_SIZE);

        if (start < record.start && size >= SMALLEST_STACK && start + size > at &&
            start + size - at < RECORD_WITHIN + finder->dump->space.page_size &&
            address_space_is_anonymous(&finder->dump->space, start, start + size))
            return (struct address_range){start, start + size};
    }
    return (struct address_range){0};
}

static void add_stack(struct finder *finder, struct address_range stack, uint64_t floor,
                      uint32_t thread)
{
    floor = floor / WORD_SIZE * WORD_SIZE;
    if (floor <= stack.start || floor >= stack.end)
        floor = stack.start;
    else
        vec_push(&finder->found, {stack.start, floor, AREA_DEAD_STACK, .owner = thread});
    vec_push(&finder->found, {floor, stack.end, AREA_STACK, .owner = thread});
}

static void add_live_stacks(struct finder *finder)
{
    const struct dump *dump = finder->dump;
    struct address_range main_stack = {0};
    uint64_t main_floor = 0;
    uint32_t main_thread = NO_OWNER;

    vec_each (vma, &dump->space.vmas)
        if (vma->kind == VMA_MAIN_STACK)
            main_stack = (struct address_range){vma->start, vma->end};
    for (uint32_t i = 0; i < dump->threads.count; i++) {
        const struct thread_state *thread = &dump->threads.items[i];
        uint64_t floor = thread_stack_floor(thread);
        struct address_range stack =
            stack_around(finder, thread_block_range(thread->thread_pointer, 0));

        if (stack.end) {
            map_insert(&finder->live_stacks, stack.end, NULL);
            add_stack(finder, stack, floor, i);
        }
        if (thread->stack_pointer >= main_stack.start && thread->stack_pointer < main_stack.end) {
            /* If two are there, one runs on an array in a frame of the other's. */
            main_floor = main_thread == NO_OWNER ? floor : 0;
            main_thread = MIN(main_thread, i);
        }
    }
    if (main_stack.end)
        add_stack(finder, main_stack, main_floor, main_thread);
}

/* The address of the thread's record, if a stack that glibc made ends at `end`; else 0. */
static uint64_t record_below(struct finder *finder, uint64_t end)
{
    for (uint64_t at = end - thread_record_alignment; end - at < RECORD_WITHIN;
         at -= thread_record_alignment) {
        uint64_t words[3];

        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            words[i] = reader_word(finder->reader, at + thread_record_mark + i * WORD_SIZE);
        if (thread_record_begins(at, words))
            return at;
    }
    return 0;
}

/*
 * glibc keeps the stacks of threads that have ended, to use them again. Their frames would hide
 * what those threads lost. In a fork's child the other threads did not end by themselves, so what
 * they held is not lost by any fault.
 */
static void add_ended_stacks(struct finder *finder, const struct vma *vma)
{
    for (uint64_t end = vma->end, record;
         end > vma->start && (record = record_below(finder, end));) {
        struct address_range stack = stack_around(finder, (struct address_range){record, end});

        if (stack.end != end)
            return;
        if (!map_find(&finder->live_stacks, end))
            add_stack(finder, stack, finder->dump->is_fork ? 0 : record, NO_OWNER);
        end = stack.start;
    }
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct area *)left)->start, ((const struct area *)right)->start);
}

void thread_stacks_find(struct dump *dump, struct reader *reader)
{
    struct finder finder = {.dump = dump, .reader = reader};
    size_t kept = 0;

    add_live_stacks(&finder);
    vec_each (vma, &dump->space.vmas)
        if (vma->kind == VMA_ANONYMOUS && vma->writable && vma->end - vma->start >= SMALLEST_STACK)
            add_ended_stacks(&finder, vma);
    vec_sort(&finder.found, by_start);
    /* A stack that the program took from malloc stays a block. */
    vec_each (area, &finder.found) {
        size_t next = first_ending_after(&dump->areas, area->start);

        if ((next == dump->areas.count || dump->areas.items[next].start >= area->end) &&
            (!kept || finder.found.items[kept - 1].end <= area->start))
            finder.found.items[kept++] = *area;
    }
    vec_append(&dump->areas, finder.found.items, kept);
    dump_sort_areas(dump);
    vec_deinit(&finder.found);
    map_deinit(&finder.live_stacks);
}
