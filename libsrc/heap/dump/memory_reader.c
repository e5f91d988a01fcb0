#include "heap/dump/memory_reader.h"

#include <sys/param.h>

#include "base/units.h"
#include "heap/sorted.h"

enum {
    WINDOW_SIZE = 256 << 10, /* stays in the CPU's cache between the copy and the search */
    PAGE_BUFFER_SIZE = 1 << 10,
};

void reader_init(struct reader *reader, const struct address_space *space,
                 struct scan_limits *limits)
{
    *reader = (struct reader){.space = space,
                              .limits = limits,
                              .window.words = xreallocarray(NULL, 1, WINDOW_SIZE),
                              .page.words = xreallocarray(NULL, 1, PAGE_BUFFER_SIZE)};
    vec_each (run, &space->runs)
        reader->total += run->end - run->start;
}

void reader_deinit(struct reader *reader)
{
    free(TAKE(reader->window.words));
    free(TAKE(reader->page.words));
}

bool reader_in_time(struct reader *reader)
{
    uint64_t done = MIN(reader->done, reader->total);

    reader->failed = reader->failed || limits_check_time(reader->limits, "reading the heap", done,
                                                         reader->total, &reader->error);
    return !reader->failed;
}

static bool fill(struct reader *reader, struct reader_buffer *buffer, const struct page_run *run,
                 uint64_t start, uint64_t end)
{
    const struct address_space *space = reader->space;

    if (reader_in_time(reader) && space->read(space, run, start, buffer->words, end - start))
        reader->failed = fail(&reader->error, "process %d has exited", space->tid);
    buffer->start = start;
    buffer->size = reader->failed ? 0 : end - start;
    return !reader->failed;
}

static void check_pace(struct reader *reader, size_t index, uint64_t address)
{
    const struct page_run *runs = reader->space->runs.items;
    struct reader_pass *pass = &reader->pass;

    if (!pass->start_ns || index < pass->runs || reader->failed)
        return;
    for (; pass->runs < index; pass->runs++)
        pass->bytes += runs[pass->runs].end - runs[pass->runs].start;
    reader->failed =
        limits_check_pace(reader->limits, pass->start_ns, monotonic_ns(),
                          pass->bytes + address - runs[index].start, reader->total, &reader->error);
}

bool reader_move(struct reader *reader, uint64_t address, uint64_t end)
{
    size_t index = first_ending_after(&reader->space->runs, address);

    if (index == reader->space->runs.count)
        return false;
    const struct page_run *run = &reader->space->runs.items[index];
    uint64_t start = MAX(address, run->start) / WORD_SIZE * WORD_SIZE;

    if (start >= end)
        return false;
    end = roundup(MIN(MIN(end, run->end), start + WINDOW_SIZE), WORD_SIZE);
    reader->done += end - start;
    check_pace(reader, index, start);
    return fill(reader, &reader->window, run, start, end);
}

uint64_t reader_word_elsewhere(struct reader *reader, uint64_t address)
{
    struct reader_buffer *page = &reader->page;

    if (address - page->start >= page->size) {
        const struct page_run *run = item_holding(&reader->space->runs, address);
        uint64_t start = address / PAGE_BUFFER_SIZE * PAGE_BUFFER_SIZE;

        if (!run || !fill(reader, page, run, start, start + PAGE_BUFFER_SIZE))
            return 0;
    }
    return page->words[(address - page->start) / WORD_SIZE];
}

int reader_check(const struct reader *reader, struct error *err)
{
    if (reader->failed)
        *err = reader->error;
    return reader->failed ? -1 : 0;
}
