/* Reads the records in which the library sends Python's frames and code objects. */
#pragma once

#include "account/python_calls.h"
#include "preload/protocol.h"

struct mirrored_python_frame {
    struct python_frame frame;
    uint64_t hash; /* of this frame and all outside it */
};

/* What one ring has last carried. All zeros is an empty one. */
struct python_mirror {
    VEC(struct mirrored_python_frame) frames; /* outermost first */
    enum python_end end;
    uint64_t hash;
    VEC(uint64_t) object;            /* the pieces so far of a part of a code object */
    VEC(struct python_frame) placed; /* for python_mirror_stack() */
};

/* A record that lies in a ring, and is known to lie within what has been written. */
struct python_record {
    union record_header header;
    const uint64_t *words;
    uint32_t mask, start; /* the position after its time */
};

void python_mirror_deinit(struct python_mirror *mirror);

/* False if the record makes no sense. */
bool python_mirror_read(struct python_mirror *mirror, struct python_codes *codes,
                        const struct settings *settings, struct python_record record);

/* For a native stack of that depth. It holds until the next call. */
struct python_stack python_mirror_stack(struct python_mirror *mirror, struct python_codes *codes,
                                        uint32_t native_depth, uint32_t max_depth);
