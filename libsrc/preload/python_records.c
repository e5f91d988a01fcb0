#include "preload/python_records.h"

void python_mirror_deinit(struct python_mirror *mirror)
{
    vec_deinit(&mirror->frames);
    vec_deinit(&mirror->object);
    vec_deinit(&mirror->placed);
}

static uint64_t next_word(struct python_record *record)
{
    return __atomic_load_n(&record->words[record->start++ & record->mask], __ATOMIC_RELAXED);
}

static bool read_frames(struct python_mirror *mirror, const struct settings *settings,
                        struct python_record record)
{
    uint32_t kept = record.header.kept, count = kept + record.header.added / 2;
    uint64_t end = next_word(&record);

    if (kept > mirror->frames.count || count > settings->max_depth || end > PYTHON_BROKEN)
        return false;
    if (count > mirror->frames.capacity)
        vec_grow(&mirror->frames, count - mirror->frames.count);
    mirror->frames.count = count;

    uint64_t hash = kept ? mirror->frames.items[kept - 1].hash : 0;

    for (uint32_t i = kept; i < count; i++) {
        uint64_t code = next_word(&record), place = next_word(&record);

        hash = hash_number(hash ^ code ^ hash_number(place));
        mirror->frames.items[i] = (struct mirrored_python_frame){{code, place, place >> 32}, hash};
    }
    mirror->end = end;
    mirror->hash = hash_number(hash + end);
    return true;
}

static bool read_piece(struct python_mirror *mirror, struct python_codes *codes,
                       struct python_record record)
{
    uint64_t code = next_word(&record);
    union python_piece piece = {.word = next_word(&record)};
    int32_t first_line = (int32_t)next_word(&record);
    const struct python_version *version = python_version_find(piece.minor);

    if (!piece.offset)
        mirror->object.count = 0;
    if (piece.offset != 8 * mirror->object.count || piece.offset > PYTHON_MAX_PART || !version)
        return false;
    for (uint32_t i = 0; i < record.header.added; i++)
        vec_push(&mirror->object, next_word(&record));
    if (!piece.is_last)
        return true;
    python_codes_add(codes, &version->layout,
                     &(struct python_object){code, piece.part, first_line,
                                             (const uint8_t *)mirror->object.items,
                                             8 * mirror->object.count});
    vec_deinit(&mirror->object);
    return true;
}

bool python_mirror_read(struct python_mirror *mirror, struct python_codes *codes,
                        const struct settings *settings, struct python_record record)
{
    return record.header.type == RECORD_PYTHON_STACK ? read_frames(mirror, settings, record)
                                                     : read_piece(mirror, codes, record);
}

struct python_stack python_mirror_stack(struct python_mirror *mirror, struct python_codes *codes,
                                        uint32_t native_depth, uint32_t max_depth)
{
    mirror->placed.count = 0;
    for (size_t i = mirror->frames.count; i--;) {
        struct python_frame frame = mirror->frames.items[i].frame;

        /* The library counts levels from the root. */
        frame.anchor =
            frame.anchor && frame.anchor < native_depth ? native_depth - frame.anchor : 0;
        vec_push(&mirror->placed, frame);
    }
    return (struct python_stack){codes, mirror->placed.items, mirror->placed.count, mirror->end,
                                 max_depth};
}
