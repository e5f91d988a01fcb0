/*
 * What a walk of Python's frames needs to know of an interpreter, and what it gives. BPF programs
 * and the preloaded library include this too.
 */
#pragma once

#include <stdint.h>

/* Offsets into CPython's structures. One that a version lacks is 0. */
struct python_layout {
    uint8_t minor; /* 11 for Python 3.11; 0 if there is no interpreter */
    /* From 3.13 the thread state has the frame. Before, it has the innermost _PyCFrame. */
    uint8_t thread_frame, thread_cframe;
    uint8_t cframe_frame, cframe_previous;
    uint8_t frame_code, frame_previous, frame_instruction, frame_owner;
    uint8_t frame_stack_depth, frame_generator;
    uint8_t code_name, code_file, code_lines, code_first_line;
    uint8_t code_first_traceable, code_instructions;
    uint8_t code_version;                 /* from 3.12: a number that no other code has had, or 0 */
    uint8_t frame_size, code_size;        /* enough to hold the fields above */
    uint8_t ascii_header, unicode_header; /* the sizes of a compact string's header */
};

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a string or bytes */
    PYTHON_STRING_STATE = 32,
    PYTHON_BYTES_HEADER = 32,
    PYTHON_FIRST_C_OWNER = 3, /* from 3.12, a frame with this owner or above lies on the C stack */
};

#define python_character_size(state) ((state) >> 2 & 7)
#define python_string_is_compact(state) ((state) >> 5 & 1)
#define python_string_is_ascii(state) ((state) >> 6 & 1)

/* An interpreter in one process. */
struct python_interpreter {
    uint64_t key;       /* the address of the Py_tss_t under which each thread has its state */
    uint64_t code_type; /* the address of PyCode_Type */
    struct python_layout layout;
    uint8_t has_musl;
    uint16_t record_below; /* how far below the thread pointer glibc's struct pthread begins */
};

/*
 * One call of the evaluator, _PyEval_EvalFrameDefault, runs any number of Python frames. It keeps a
 * structure in its own native frame, whose address is called the *anchor* here. That tells which
 * native frame to replace, even in the nameless cold part of a stripped evaluator.
 */
struct python_frame {
    uint64_t code;   /* the id of its code; 0 if it is not to be shown */
    uint32_t offset; /* of its instruction, in bytes */
    uint32_t anchor; /* on the outermost frame of a call of the evaluator: the low half; else 0 */
};

enum python_end {
    PYTHON_GOES_ON,
    PYTHON_WHOLE,
    PYTHON_TOO_DEEP,
    PYTHON_BROKEN, /* memory could not be read, or did not hold what it should */
};

/* The objects that name a code object's frames. A source sends them when it first sees the code. */
enum python_part {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINES,
    PYTHON_PARTS
};

enum {
    PYTHON_MAX_PART = 512 << 10, /* in bytes; the rest of a larger one is left out */
    PYTHON_KNOWN_BITS = 14,      /* a source remembers what it has sent in a table this large */
};

struct python_code {
    uint64_t id; /* never 0. It differs for new code at a dead one's address. */
    uint64_t parts[PYTHON_PARTS];
    uint32_t sizes[PYTHON_PARTS]; /* with the object's header; 0 if that could not be read */
    int32_t first_line;
};

/* Whether the anchor lies in the native frame between two stack pointers, by their low halves. */
static inline int python_anchor_within(uint32_t anchor, uint32_t sp, uint32_t caller_sp)
{
    const uint32_t largest_frame = 1 << 20; /* a longer step is to another stack */

    return anchor - sp < caller_sp - sp && caller_sp - sp < largest_frame;
}
