/* Reads DWARF's encodings from untrusted bytes. Past the end, it gives zeros and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->at = cursor->end;
        cursor->failed = true;
        return false;
    }
    cursor->at += size;
    return true;
}

/* Little-endian, of at most 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, unsigned size)
{
    uint64_t value = 0;

    if (cursor_skip(cursor, size))
        memcpy(&value, cursor->at - size, size);
    return value;
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64;) {
        uint64_t byte = cursor_fixed(cursor, 1);

        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 64 ? value | ~0ULL << shift : value;
    }
    cursor->failed = true;
    return 0;
}

/* A block that begins with its length. */
static inline struct cursor cursor_block(struct cursor *cursor)
{
    uint64_t size = cursor_leb(cursor, false);
    const uint8_t *start = cursor->at;

    cursor_skip(cursor, size);
    return (struct cursor){start, cursor->at, cursor->failed};
}
