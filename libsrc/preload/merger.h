/*
 * Reads the rings of all channels, and merges their records into one stream of checked events, in
 * order of time. The target can write anything there at any moment, so each word is read once.
 *
 * A round takes the records that are older than its start. One that was still being written may
 * come a round late, but never after a record that it has caused.
 */
#pragma once

#include "account/heap_call.h"
#include "base/map.h"
#include "base/vec.h"
#include "preload/clock.h"
#include "preload/protocol.h"
#include "preload/python_records.h"

/* These follow the types of records. */
enum {
    EVENT_CHANNEL_END = RECORD_TYPES, /* after the last event of one that `is_ending` */
    EVENT_CHANNEL_DAMAGED,            /* nothing more is read from it */
    /*
     * Calls of one thread in a row: all frees, and the allocations that have a named stack and end
     * no resize. It has no flags, CPU or stack of its own, and the time of its first call.
     */
    EVENT_HEAP_CALLS,
};

#define NO_STACK UINT32_MAX

struct ring_event {
    uint8_t type, flags;
    uint16_t cpu;
    int32_t tid;
    uint32_t stack; /* what the stack_namer gave, or NO_STACK */
    struct channel_reader *channel;
    uint64_t time; /* in ns; it never falls */
    union {
        uint64_t words[5]; /* as in enum record_type */
        struct {
            const struct heap_call *first, *end; /* they last until merger_next() is called again */
        } calls;
    };
};

/* The stack that a ring has last carried, outermost frame first. */
struct mirrored_frame {
    uint64_t pc, hash; /* the second of this frame and all outside it */
};

struct mirrored_stack {
    struct mirrored_frame *frames; /* from index 1 */
    uint32_t depth;
    struct python_mirror python;
};

/* A copy of a stack that the library may send by its number. */
struct numbered_stack {
    uint32_t name; /* what the stack_namer gave, or NO_STACK */
    uint8_t flags;
    struct mirrored_stack *stack;
};

struct ring_reader {
    struct channel_reader *channel;
    struct ring *ring;
    const uint64_t *words;
    uint32_t tail, head;
    uint64_t next_ticks; /* of the record at `tail` */
    uint64_t last_ticks, last_time;
    int32_t tid;
    struct mirrored_stack last;
    VEC(struct numbered_stack) numbered;
    uint32_t numbered_frames;
};

/* In front of a channel's `stacks`, which is too large to stay in the CPU's cache. */
struct recent_stack {
    uint64_t key;
    uint32_t number;
};

struct channel_reader {
    struct channel *channel;
    struct settings settings;
    void *owner;
    bool is_ending; /* the owner sets this once nothing more can be written */

    bool has_ended, is_damaged;
    VEC(struct ring_reader *) rings;
    uint32_t rings_unread;
    struct map stacks;
    struct recent_stack recent_stacks[256];
    struct python_codes python_codes;
};

struct read_stack {
    const uint64_t *frames; /* innermost first, some with FRAME_INTERRUPTED */
    uint32_t depth;
    uint8_t end; /* one of FLAG_STACK */
    struct python_stack python;
};

/* Gives a stack its number. It is asked again about one for which it gave NO_STACK. */
typedef uint32_t stack_namer(const struct ring_event *event, const struct read_stack *stack,
                             void *context);

struct merger {
    struct record_clock clock;
    stack_namer *name_stack;
    void *context;
    VEC(struct channel_reader *) channels;

    bool has_fixed_time;
    uint64_t horizon;               /* in ticks: no true time of this round is later */
    uint64_t time;                  /* of the latest event */
    VEC(struct ring_reader *) heap; /* those with records for this round, earliest first */
    VEC(struct ring_event) notices; /* events that no record stands for */
    struct ring_reader *asker;      /* its thread waits for the latest event to be acted on */
    VEC(uint64_t) frames;
    struct heap_call calls[128]; /* of the latest batch of events */
    size_t call_count;
};

void merger_init(struct merger *merger, bool counts_cycles, stack_namer *name_stack, void *context);
void merger_deinit(struct merger *merger);

/* The memory stays the caller's. Neither may be called within a round. */
struct channel_reader *merger_add(struct merger *merger, struct channel *channel,
                                  const struct settings *settings, void *owner);
void merger_remove(struct merger *merger, struct channel_reader *channel);

/* A round is these three in turn; the first may repeat. Between the first two, set `is_ending`
 * where it is true. */
void merger_fix_time(struct merger *merger);
void merger_begin_round(struct merger *merger);

/*
 * Stores at most `room` events, and gives 0 at the round's end. An event that a thread waits on is
 * the last of its batch, and the next call lets that thread go on.
 */
size_t merger_next(struct merger *merger, struct ring_event *events, size_t room);

/* Reads no more from a channel whose records make no sense. */
void merger_dismiss(struct merger *merger, struct channel_reader *channel);

/* Stacks are named anew from here on, as when the code at their addresses has changed. */
void merger_forget_stacks(struct channel_reader *channel);
