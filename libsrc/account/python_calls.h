/* Finds the places of a stack's Python frames among its native frames. */
#pragma once

#include "process/process_image.h"
#include "python/codes.h"
#include "unwind/frames.h"

/* As a source has walked them, innermost first. */
struct python_stack {
    struct python_codes *codes;
    /* Here an anchor is 1 + the index of the native frame that holds it; 0 if none does. */
    const struct python_frame *frames;
    size_t count;
    enum python_end end;
    size_t max_depth; /* of the two kinds of frame together */
};

/* A stack as it was walked, and the code that its process had then. */
struct walked_stack {
    const uint64_t *frames;
    size_t depth;
    const struct process_image *image;
    uint64_t time;
};

struct python_call {
    uint64_t code; /* 0 if the native frame only goes */
    uint32_t offset;
    uint32_t level; /* of the native frame that it replaces; the stack's depth for none */
    bool is_entry;  /* it is the outermost of those that replace that frame */
};

typedef VEC(struct python_call) python_call_list;

/* Whether the stack passes through the evaluator of an interpreter whose frames can be read. */
bool python_calls_expected(const struct walked_stack *native);

/* Lists them from the inside out. Where Python's walk was cut short, it cuts the stack too. */
void python_calls_list(python_call_list *calls, const struct python_stack *python,
                       struct walked_stack *native, uint32_t *end);
