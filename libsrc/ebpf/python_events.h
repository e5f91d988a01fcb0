/* User space's side of prog/python.bpf.c. */
#pragma once

#include "account/account.h"
#include "ebpf/maps.h"
#include "source/source.h"
#include "unwind/walk.h"

/* All zeros is an empty one. */
struct python_events {
    struct python_codes codes;
    struct map waiting;  /* a stack's id: a copy of its python_stack_event, until the rest comes */
    struct map versions; /* a space: the version of its image that BPF has been told of */
};

void python_events_deinit(struct python_events *events);

/* Tells BPF where each space has its interpreter. True if it has told of one. */
bool python_events_publish(struct python_events *events, const struct source_context *context,
                           struct tables *tables);

/* An EVENT_PYTHON_PART or an EVENT_PYTHON_STACK. */
void python_events_take(struct python_events *events, struct account *account,
                        const struct event *event);

/* Gives the event that has come for this stack, for the caller to free; or NULL. */
struct python_stack_event *python_events_claim(struct python_events *events, uint64_t id);

/* The stack pointers of the native frames that BPF has walked. */
static inline const uint32_t *python_event_pointers(const struct python_stack_event *event)
{
    return (const uint32_t *)((const struct python_frame *)(event + 1) + event->count);
}

/* Finds the native frame of each anchor, given the stack pointer of each. */
struct python_stack python_events_place(struct python_events *events,
                                        struct python_stack_event *event,
                                        const pointer_list *pointers, size_t max_depth);
