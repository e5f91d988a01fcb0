#include "python/line_table.h"

/* The forms of an entry, from 3.11. Those below ONE_LINE stay on the line. */
enum {
    ONE_LINE = 10, /* and the next two: 0, 1 or 2 lines on */
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    STARTS_ENTRY = 0x80,
};

/* 3.10 has pairs of bytes: a length of code, and a change of line. */
static int64_t line_by_pairs(const uint8_t *table, size_t size, int64_t line, uint32_t offset)
{
    uint64_t end = 0;

    /* Before its first instruction, a frame is at -1. */
    if ((int32_t)offset < 0)
        return line;
    for (size_t i = 0; i + 1 < size; i += 2) {
        int change = table[i + 1] < 128 ? table[i + 1] : table[i + 1] - 256;

        line += change == -128 ? 0 : change;
        end += table[i];
        if (offset < end)
            return line;
    }
    return 0;
}

/* Six bits a byte, lowest first, and the sign in the lowest bit of all. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;

    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static int64_t line_by_entries(const uint8_t *table, size_t size, int64_t line, uint32_t offset)
{
    uint64_t end = 0;

    for (const uint8_t *at = table; at < table + size; at++) {
        unsigned form = *at >> 3 & 15;

        if (!(*at & STARTS_ENTRY))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(at + 1, table + size);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        end += 2ULL * ((*at & 7) + 1);
        if (offset < end)
            return line;
    }
    return 0;
}

uint32_t python_line_at(const uint8_t *table, size_t size, unsigned minor, int32_t first_line,
                        uint32_t offset)
{
    int64_t line = minor == 10 ? line_by_pairs(table, size, first_line, offset)
                               : line_by_entries(table, size, first_line, offset);

    return line > 0 && line <= INT32_MAX ? line : 0;
}
