/* The code objects that a source has seen, kept by their ids, since the objects themselves die. */
#pragma once

#include "base/pool.h"
#include "python/interpreter.h"

struct kept_code {
    uint32_t parts[PYTHON_PARTS]; /* 1 + an index into `contents`; 0 until it has come */
    int32_t first_line;
    uint32_t minor;
};

/* All zeros is an empty one. */
struct python_codes {
    VEC(struct kept_code) all;
    struct map by_id;
    struct map lines;     /* a hash of an id and an offset: the line */
    struct pool contents; /* names and paths in UTF-8, and line tables */
    size_t bytes;
};

/* A part of a code object, copied from the target with its header. It may be cut, or be garbage. */
struct python_object {
    uint64_t code; /* the id */
    enum python_part part;
    int32_t first_line;
    const uint8_t *bytes;
    size_t size;
};

/* The texts last as long as the codes. */
struct python_line {
    const char *function, *file;
    uint32_t line;
};

void python_codes_deinit(struct python_codes *codes);

void python_codes_add(struct python_codes *codes, const struct python_layout *layout,
                      const struct python_object *object);

struct python_line python_codes_find(struct python_codes *codes, uint64_t id, uint32_t offset);
