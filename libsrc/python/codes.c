#include "python/codes.h"

#include <sys/param.h>

#include "python/line_table.h"

#define UNKNOWN_FUNCTION "[unknown Python function]"

enum {
    MAX_CHARACTERS = 4096,
    MAX_BYTES = 1 << 28, /* of all the codes; later ones have no names */
    BYTES_PER_CODE = 64,
};

void python_codes_deinit(struct python_codes *codes)
{
    vec_deinit(&codes->all);
    map_deinit(&codes->by_id);
    map_deinit(&codes->lines);
    pool_deinit(&codes->contents);
}

static size_t write_utf8(uint8_t *out, uint32_t character)
{
    /* In a path, Python keeps a byte that is not UTF-8 as one of these surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (uint8_t)character ?: '?';
        return 1;
    }
    character = MIN(character, 0x10ffff);

    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

    for (size_t i = size; --i; character >>= 6)
        out[i] = 0x80 | (character & 0x3f);
    *out = 0xf00 >> size | character;
    return size;
}

/* How many items of `item_size` the object says that it has after its header, and the copy has. */
static size_t count_items(const struct python_object *object, size_t header, size_t item_size)
{
    uint64_t length;

    if (object->size < header)
        return 0;
    memcpy(&length, object->bytes + PYTHON_OBJECT_LENGTH, sizeof(length));
    return MIN(length, (object->size - header) / item_size);
}

/* `out` has room for MAX_CHARACTERS. Gives the bytes written: 0 if it is no plain string. */
static size_t decode_string(uint8_t *out, const struct python_layout *layout,
                            const struct python_object *object)
{
    unsigned state = object->size > PYTHON_STRING_STATE ? object->bytes[PYTHON_STRING_STATE] : 0;
    size_t header = python_string_is_ascii(state) ? layout->ascii_header : layout->unicode_header;
    size_t width = python_character_size(state), size = 0;

    if (!python_string_is_compact(state) || (width != 1 && width != 2 && width != 4))
        return 0;
    for (size_t i = 0; i < MIN(count_items(object, header, width), MAX_CHARACTERS); i++) {
        uint32_t character = 0;

        memcpy(&character, object->bytes + header + i * width, width);
        size += write_utf8(out + size, character);
    }
    return size;
}

static uint32_t keep(struct python_codes *codes, const void *bytes, size_t size)
{
    bool added = false;
    uint32_t number = size ? 1 + pool_add(&codes->contents, bytes, size, &added) : 0;

    codes->bytes += added ? size : 0;
    return number;
}

void python_codes_add(struct python_codes *codes, const struct python_layout *layout,
                      const struct python_object *object)
{
    uint8_t text[4 * MAX_CHARACTERS];
    bool added;

    if (object->part >= PYTHON_PARTS || !layout->minor || !object->size || codes->bytes > MAX_BYTES)
        return;

    uint64_t *index = map_insert(&codes->by_id, object->code, &added);

    if (added) {
        *index = codes->all.count;
        vec_push(&codes->all, {.first_line = object->first_line, .minor = layout->minor});
        codes->bytes += BYTES_PER_CODE;
    }
    codes->all.items[*index].parts[object->part] =
        object->part == PYTHON_LINES ? keep(codes, object->bytes + PYTHON_BYTES_HEADER,
                                            count_items(object, PYTHON_BYTES_HEADER, 1))
                                     : keep(codes, text, decode_string(text, layout, object));
}

static uint32_t find_line(struct python_codes *codes, const struct kept_code *code, uint64_t id,
                          uint32_t offset)
{
    uint32_t table = code->parts[PYTHON_LINES];
    bool added;

    if (!table)
        return 0;

    uint64_t *line = map_insert(&codes->lines, hash_number(id) + offset, &added);

    if (added)
        *line = python_line_at(pool_bytes(&codes->contents, table - 1),
                               pool_size(&codes->contents, table - 1), code->minor,
                               code->first_line, offset);
    return *line;
}

struct python_line python_codes_find(struct python_codes *codes, uint64_t id, uint32_t offset)
{
    const uint64_t *index = map_find(&codes->by_id, id);
    struct python_line found = {UNKNOWN_FUNCTION, "", 0};

    if (!index)
        return found;

    const struct kept_code *code = &codes->all.items[*index];

    if (code->parts[PYTHON_NAME])
        found.function = pool_text(&codes->contents, code->parts[PYTHON_NAME] - 1);
    if (code->parts[PYTHON_FILE])
        found.file = pool_text(&codes->contents, code->parts[PYTHON_FILE] - 1);
    found.line = find_line(codes, code, id, offset);
    return found;
}
