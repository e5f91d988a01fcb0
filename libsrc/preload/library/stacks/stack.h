/* Walks the calling thread's stack, and sends it with a record. */
#pragma once

#include "preload/library/writer.h"

/* Of the last stack, outermost first. */
struct known_frame {
    uint64_t pc, sp, frame_pointer;
    uint32_t checks_end;      /* the checks before this index lead from here to the root */
    bool needs_frame_pointer; /* or else its value has no part in that */
};

/* Of this walk, innermost first. The addresses are 0 where the step read nothing. */
struct walked_frame {
    uint64_t pc, sp, frame_pointer, rule;
    struct stack_check return_address, other;
    uint64_t frame_pointer_at; /* where this frame has saved its caller's */
};

#pragma GCC visibility push(hidden)

/* The bytes that each writer needs for its struct last_stack. */
size_t last_stack_size(const struct settings *settings);

void send_allocation(struct origin origin, uint8_t flags, uint64_t address, uint64_t size,
                     struct session *session);

struct mapping_call {
    uint64_t address, size, old_address, old_size;
    uint64_t entered;
    uintptr_t function; /* if not 0, a frame to put below the caller's */
};

/* The new range is counted only if there is an `origin`. */
void send_mapping(struct session *session, const struct origin *origin,
                  const struct mapping_call *call);

#pragma GCC visibility pop

/* These are of the latest walk, which gave `header`. Level 0 is its outermost frame. */

INLINE uint64_t walked_pc(const struct writer *writer, union record_header header, uint32_t level)
{
    return level < header.kept ? writer->stack.frames[level].pc
                               : writer->stack.walked[header.kept + header.added - 1 - level].pc;
}

INLINE uint64_t walked_stack_pointer(const struct writer *writer, union record_header header,
                                     uint32_t level)
{
    return level < header.kept ? writer->stack.frames[level].sp
                               : writer->stack.walked[header.kept + header.added - 1 - level].sp;
}
