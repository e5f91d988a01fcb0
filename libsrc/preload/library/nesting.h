/*
 * An allocator's functions call each other, and only the outermost call counts. But a signal
 * handler that has interrupted a call makes outermost calls of its own.
 */
#pragma once

#include "preload/library/per_thread.h"

enum {
    /* A call this far below a pending one is on another stack, as a fibre's. */
    MAX_NESTING_DISTANCE = 256 << 10,
    /* The kernel takes more of a stack than this to deliver a signal. */
    MIN_SIGNAL_FRAME = 1024,
};

#pragma GCC visibility push(hidden)

/* Whether a signal's frame lies between here and the thread's pending call. It takes a walk. */
bool has_signal_frame_before_pending_call(struct origin origin);

#pragma GCC visibility pop

INLINE uintptr_t distance_to_pending_call(const struct frame_record *frame)
{
    return (uintptr_t)thread.call_frame - (uintptr_t)frame;
}

/* A longjmp may have skipped the pending call's end, and then its frame has been written over. */
INLINE bool is_below_pending_call(const struct frame_record *frame)
{
    return unlikely(thread.call_frame) &&
           distance_to_pending_call(frame) - 1 < MAX_NESTING_DISTANCE &&
           thread.call_frame->return_address == thread.call_returns_to;
}

/* For a call that is_below_pending_call(). */
INLINE bool is_from_signal_handler(struct origin origin)
{
    return unlikely(distance_to_pending_call(origin.frame) >= MIN_SIGNAL_FRAME) &&
           has_signal_frame_before_pending_call(origin);
}
