#include "account/python_calls.h"

static void add_calls(python_call_list *calls, const struct python_stack *python, size_t first,
                      size_t end, uint32_t level)
{
    size_t before = calls->count;

    for (const struct python_frame *at = python->frames + first; at < python->frames + end; at++)
        if (at->code)
            vec_push(calls, {at->code, at->offset, level, false});
    if (calls->count == before)
        vec_push(calls, {.level = level});
}

/* Gives the stack's depth if there is none. */
static size_t next_evaluator(const struct walked_stack *native, size_t level)
{
    for (; level < native->depth; level++) {
        uint64_t place = (native->frames[level] & ~FRAME_INTERRUPTED) - 1;
        const struct mapping *mapping = process_image_find(native->image, place, native->time);

        if (mapping && mapping->binary && binary_python(mapping->binary)->layout.minor &&
            python_build_is_evaluator(binary_python(mapping->binary), place - mapping->bias))
            break;
    }
    return level;
}

bool python_calls_expected(const struct walked_stack *native)
{
    return native->image && next_evaluator(native, 0) < native->depth;
}

void python_calls_list(python_call_list *calls, const struct python_stack *python,
                       struct walked_stack *native, uint32_t *end)
{
    size_t first = 0, level = 0; /* the frames of each kind that have not been dealt with */

    for (size_t i = 0; i < python->count; i++) {
        uint32_t anchor = python->frames[i].anchor;

        if (anchor <= level || anchor > native->depth)
            continue;
        add_calls(calls, python, first, i + 1, anchor - 1);
        vec_last(calls)->is_entry = true;
        first = i + 1;
        level = anchor;
    }
    if (first == python->count)
        return;
    if (python->end == PYTHON_TOO_DEEP && next_evaluator(native, level) < native->depth) {
        /* The walk did not get as far as the anchor. */
        level = next_evaluator(native, level);
        native->depth = level + 1;
        *end = END_TOO_DEEP;
        add_calls(calls, python, first, python->count, level);
        vec_last(calls)->is_entry = true;
    } else if (*end == END_STUCK) {
        /* The native walk did not, but these are callers all the same. */
        add_calls(calls, python, first, python->count, native->depth);
    }
}
