/*
 * Writes records into the channel's rings. A busy thread owns a writer, and needs no atomic
 * operation to use it. Other threads borrow one for each call, as does a signal handler that has
 * interrupted a write. So a fixed number of rings serves any number of threads.
 */
#pragma once

#include "preload/library/current_session.h"
#include "preload/library/next.h"

#pragma GCC visibility push(hidden)

struct stack_check {
    uint64_t address, value;
};

/* The stack that the ring has last carried. stack.c explains it. */
struct last_stack {
    struct known_frame *frames;
    struct stack_check *checks;
    struct walked_frame *walked;
    uint32_t reusable; /* how many of its outermost frames */
    uint32_t rules_version;
    uint8_t end; /* one of FLAG_STACK */
};

/* The stacks that the ring has numbered. stack_cache.h explains it. */
struct stack_cache {
    struct stack_cache_memory *memory; /* NULL until it has been reset */
    uint64_t stamp;
    const struct cached_stack *latest;   /* what the last search found, or NULL */
    const struct cached_stack *repeated; /* the same, if it has come twice in a row */
    uint32_t count, frames, used;
    int32_t credit; /* rises with each hit. Below 0, it counts the calls that skip the cache. */
};

enum {
    LEAD_WORDS = 8
};

/* What has led from a thread to its innermost Python frame; see python/last_frames.h. */
struct python_lead {
    struct stack_check checks[LEAD_WORDS];
    uint32_t count; /* 0 if there is none */
    uint64_t thread, unmappings;
    uint64_t frame, cframe, outer_cframe, outer_frame;
};

/* The Python frames that the ring has last carried. */
struct last_python {
    struct python_frame *frames; /* outermost first, as they were sent */
    struct python_step *steps;   /* those that found them; see python/last_frames.h */
    struct python_step *walked;  /* of the present walk, innermost first */
    uint32_t count, end;
    uint32_t deepest_anchor; /* no frame's has a higher level; UINT32_MAX if one was not found */
    uint32_t reusable;       /* how many of the outermost steps */
    uint64_t epoch;          /* in which those were taken */
    _Atomic bool is_walking;
    struct python_lead lead;
};

struct writer {
    _Atomic bool is_taken;
    int32_t tid; /* whose records the ring last carried */
    struct session *session;
    struct ring *ring;
    uint64_t *words;
    uint32_t mask, head;
    uint32_t checkpoint; /* up to here there is room, and no need to wake memscope */
    const _Atomic uint32_t *rings_used;
    /* The CPU in the rseq area of the thread that has it. Below 0 without rseq or cycle counter. */
    const volatile int32_t *cpu;
    struct stack_cache cache;
    struct last_stack stack;
    struct last_python python;
} OWN_LINE;

/* NULL if none could be had in time. */
struct writer *borrow_writer(struct session *session);

/* False if the wait was given up. */
bool make_room(struct writer *writer, uint32_t words);

/* Sends a record that has at most one word of its own, and waits until memscope has read it. */
bool ask(struct writer *writer, enum record_type type, uint64_t word);

/* The same with a writer of the thread's. */
void ask_in(struct session *session, enum record_type type);

void send_thread_end(struct session *session);

uint64_t monotonic_time(void);
uint64_t slow_time(const struct session *session, uint32_t *cpu);

/* How long a wait for memscope has lasted. All zeros at its start. */
struct patience {
    uint64_t last_nap;
    uint32_t heartbeat, naps, silent_naps;
};

/* Wakes memscope. False, after give_up(), if it has died or has taken too long. */
bool keep_waiting(struct session *session, struct patience *patience);

#pragma GCC visibility pop

/* NULL if the thread owns none, or is using it. */
INLINE struct writer *writer_take_own(void)
{
    struct writer *writer = thread.writer;

    if (unlikely(!writer || thread.is_writing))
        return NULL;
    thread.is_writing = true;
    signal_fence();
    return writer;
}

INLINE struct writer *writer_take(struct session *session)
{
    return writer_take_own() ?: borrow_writer(session);
}

INLINE void writer_put_back(struct writer *writer)
{
    signal_fence();
    if (likely(writer == thread.writer))
        thread.is_writing = false;
    else
        store_release(&writer->is_taken, false);
}

/*
 * memscope merges the rings by time. That is the true order of all that matters, since a free is
 * in its ring before the allocator is called, and an allocation before the program has the block.
 */
INLINE uint64_t record_time(const struct session *session, uint32_t *cpu)
{
    if (unlikely(!session->settings.counts_cycles))
        return slow_time(session, cpu);
    if (!CYCLE_COUNTER_TELLS_CPU)
        *cpu = next.sched_getcpu();
    return read_cycle_counter(cpu);
}

/*
 * A process's only ring is in order by itself. A second is counted before it carries anything.
 * `cpu` must be the rseq area's, and is replaced if the counter tells it too.
 */
INLINE uint64_t writer_ticks(const struct writer *writer, uint32_t *cpu)
{
    return load_acquire(writer->rings_used) == 1 ? read_cycle_counter_unordered()
                                                 : read_cycle_counter(cpu);
}

/* The same as record_time(), and mostly quicker. */
INLINE uint64_t writer_time(const struct writer *writer, uint32_t *cpu)
{
    *cpu = *writer->cpu;
    return likely((int32_t)*cpu >= 0) ? writer_ticks(writer, cpu)
                                      : record_time(writer->session, cpu);
}

/*
 * Writes a free, or an allocation with no frames. It calls no function, so its caller has few
 * registers to save. False, with nothing written, at the checkpoint, at the ring's end, and if the
 * CPU is unknown.
 */
INLINE bool write_in_line(struct writer *writer, enum record_type type, union record_header header,
                          uint64_t address, uint64_t size)
{
    uint32_t head = writer->head, at = head & writer->mask, count = record_words[type];
    uint32_t cpu = *writer->cpu;

    if (unlikely(count > writer->checkpoint - head || at + count > writer->mask ||
                 (int32_t)cpu < 0))
        return false;

    uint64_t *words = writer->words + at;

    prefetch_for_writing(words + PREFETCHED_WORDS);
    words[2] = address;
    if (type == RECORD_ALLOC)
        words[3] = size;
    words[1] = writer_ticks(writer, &cpu);
    words[0] = header.word | (union record_header){.type = type, .cpu = cpu}.word;
    writer->head = head + count;
    store_release(&writer->ring->head, head + count);
    return true;
}

/* A record in the making. */
struct draft {
    uint64_t *words;
    uint32_t mask, head;
};

INLINE void draft_add(struct draft *draft, uint64_t word)
{
    draft->words[draft->head++ & draft->mask] = word;
}

/* Writes the header and the time of a record of `size` words. False if it must be dropped. */
INLINE bool draft_begin_sized(struct draft *draft, struct writer *writer,
                              union record_header header, uint32_t size)
{
    uint32_t cpu;

    if (unlikely(size > writer->checkpoint - writer->head) && !make_room(writer, size))
        return false;

    uint64_t time = writer_time(writer, &cpu);

    header.word |= (union record_header){.cpu = cpu}.word;
    *draft = (struct draft){writer->words, writer->mask, writer->head};
    /* memscope's CPU has the ring's lines, and may take hundreds of ns to give one up. */
    prefetch_for_writing(&draft->words[(draft->head + PREFETCHED_WORDS) & draft->mask]);
    draft_add(draft, header.word);
    draft_add(draft, time);
    return true;
}

INLINE bool draft_begin(struct draft *draft, struct writer *writer, union record_header header)
{
    return draft_begin_sized(draft, writer, header, record_words[header.type] + header.added);
}

INLINE void draft_send(const struct draft *draft, struct writer *writer)
{
    writer->head = draft->head;
    store_release(&writer->ring->head, draft->head);
}

/* For a record with no stack, and at most one word of its own. */
INLINE bool write_short(struct writer *writer, enum record_type type, uint8_t flags, uint64_t word)
{
    struct draft draft;

    if (!draft_begin(&draft, writer, (union record_header){.type = type, .flags = flags}))
        return false;
    if (record_words[type] > 2)
        draft_add(&draft, word);
    draft_send(&draft, writer);
    return true;
}

INLINE void send_short(struct session *session, enum record_type type, uint8_t flags, uint64_t word)
{
    struct writer *writer = writer_take(session);

    if (likely(writer)) {
        write_short(writer, type, flags, word);
        writer_put_back(writer);
    }
}
