/*
 * The walk of a thread's Python frames, from the inside out. It is compiled both as BPF and into
 * the preloaded library. It needs no GIL, since only the thread itself changes its frames.
 *
 * The includer defines `struct python_reader`, and two ways to read memory that never fault:
 * python_word() gives a word, or 0. python_view() gives the address of up to 255 bytes or
 * of a copy of them, which holds until the next view; or NULL. It also defines python_recall(),
 * which gives a code object's id if that is known for sure without a look at its parts, or 0.
 */
#pragma once

#include "arch/arch.h"
#include "python/interpreter.h"

enum {
    PYTHON_HEADER_VIEW = 40,
    PYTHON_TAIL_WORDS = 6,
    PYTHON_MAX_KEYS = 1024,
};

struct python_walk {
    uint64_t frame;
    uint64_t cframe;            /* up to 3.11: of the evaluator that runs the frame */
    uint64_t outer_cframe;      /* of the next one */
    uint64_t outer_frame;       /* in 3.11, the innermost frame that the next one runs */
    uint64_t code_address;      /* of the latest frame; the rest describe it */
    uint64_t first_instruction; /* the offset before which a frame is still being set up */
    struct python_code code;
    uint32_t code_version;
    bool is_recalled; /* so only its id is filled in */
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define python_field(type, view, offset) (*(const type *)((view) + (offset)))

static inline uint64_t python_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* What pthread_getspecific() would give. Unlike the current state, it stays without the GIL. */
static inline uint64_t python_thread_state(struct python_reader *reader,
                                           const struct python_interpreter *python,
                                           uint64_t thread_pointer)
{
    uint64_t tss = python_word(reader, python->key), key = tss >> 32;

    /* Its first half says that the key has been made. */
    if (!(uint32_t)tss || key >= PYTHON_MAX_KEYS)
        return 0;
    if (python->has_musl)
        return python_word(reader,
                           python_word(reader, thread_pointer + ARCH_MUSL_THREAD_KEYS) + 8 * key);

    /* glibc has blocks of 32 pairs: a sequence number and the value. */
    uint64_t record = thread_pointer - (ARCH_THREAD_RECORD_IS_BELOW ? python->record_below : 0);
    uint64_t block = python_word(reader, record + ARCH_GLIBC_THREAD_KEYS + key / 32 * 8);

    return block ? python_word(reader, block + key % 32 * 16 + 8) : 0;
}

static inline void python_enter_cframe(struct python_walk *walk, struct python_reader *reader,
                                       const struct python_layout *layout, uint64_t cframe)
{
    walk->cframe = cframe;
    walk->outer_cframe = python_word(reader, cframe + layout->cframe_previous);
    walk->outer_frame =
        layout->cframe_frame ? python_word(reader, walk->outer_cframe + layout->cframe_frame) : 0;
}

/* False if the thread runs no Python code. */
static inline bool python_walk_begin(struct python_walk *walk, struct python_reader *reader,
                                     const struct python_layout *layout, uint64_t state)
{
    if (!state)
        return false;

    uint64_t cframe =
        layout->thread_cframe ? python_word(reader, state + layout->thread_cframe) : 0;

    walk->frame = python_word(reader, layout->thread_frame ? state + layout->thread_frame
                                                           : cframe + layout->cframe_frame);
    walk->code_address = 0;
    walk->cframe = 0;
    if (walk->frame && layout->cframe_previous)
        python_enter_cframe(walk, reader, layout, cframe);
    return walk->frame;
}

/* A hash of an object's last bytes, leaving out the words that lie wholly before its contents. */
static inline uint64_t python_hash_tail(struct python_reader *reader, uint64_t end, uint64_t length)
{
    const uint8_t *tail =
        python_view(reader, end - 8ULL * PYTHON_TAIL_WORDS, 8 * PYTHON_TAIL_WORDS);
    uint64_t hash = 0, factor = 0x9e3779b97f4a7c15;

    if (!tail)
        return 0;
    for (uint64_t i = 0; i < PYTHON_TAIL_WORDS; i++, factor *= 0xd1342543de82ef95) {
        uint64_t word, wanted = 8 * i - length;

        /* A branch here would multiply the paths that the verifier follows. */
        __asm__("" : "+r"(wanted));
        word = python_field(uint64_t, tail, 8 * (PYTHON_TAIL_WORDS - 1 - i));
        hash += (word & (uint64_t)((int64_t)wanted >> 63)) * factor;
    }
    return hash;
}

/*
 * When code is made anew in a loop, it and all its parts get the addresses of dead ones. So their
 * sizes and their ends, where names and paths differ, go into the id too.
 */
static inline void python_measure_part(struct python_code *code, struct python_reader *reader,
                                       const struct python_layout *layout, enum python_part part)
{
    const uint8_t *object = python_view(reader, code->parts[part], PYTHON_HEADER_VIEW);

    code->sizes[part] = 0;
    code->id = python_mix(code->id, code->parts[part]);
    if (!object)
        return;

    uint64_t length = python_field(uint32_t, object, PYTHON_OBJECT_LENGTH);
    uint64_t header = PYTHON_BYTES_HEADER, state = object[PYTHON_STRING_STATE];

    if (part != PYTHON_LINES) {
        header = python_string_is_ascii(state) ? layout->ascii_header : layout->unicode_header;
        length *= python_character_size(state) * python_string_is_compact(state);
    }
    code->sizes[part] = header + length < PYTHON_MAX_PART ? header + length : PYTHON_MAX_PART;
    code->id = python_mix(code->id + length,
                          python_hash_tail(reader, code->parts[part] + header + length, length));
}

/* Describes the code object in `walk`. `seed` tells processes apart. False if it is none. */
static inline bool python_read_code(struct python_walk *walk, struct python_reader *reader,
                                    const struct python_interpreter *python, uint64_t address,
                                    uint64_t seed)
{
    const struct python_layout *layout = &python->layout;
    const uint8_t *object = python_view(reader, address, layout->code_size);
    struct python_code *code = &walk->code;

    if (!object || python_field(uint64_t, object, PYTHON_OBJECT_TYPE) != python->code_type)
        return false;
    walk->code_address = address;
    walk->first_instruction = 2ULL * python_field(uint32_t, object, layout->code_first_traceable);
    walk->code_version =
        layout->code_version ? python_field(uint32_t, object, layout->code_version) : 0;
    code->id = python_recall(reader, address, walk->code_version);
    walk->is_recalled = code->id;
    if (walk->is_recalled)
        return true;
    code->parts[PYTHON_NAME] = python_field(uint64_t, object, layout->code_name);
    code->parts[PYTHON_FILE] = python_field(uint64_t, object, layout->code_file);
    code->parts[PYTHON_LINES] = python_field(uint64_t, object, layout->code_lines);
    code->first_line = python_field(int32_t, object, layout->code_first_line);
    code->id = python_mix(seed + address, code->first_line);
    python_measure_part(code, reader, layout, PYTHON_NAME);
    python_measure_part(code, reader, layout, PYTHON_FILE);
    python_measure_part(code, reader, layout, PYTHON_LINES);
    code->id |= 1;
    return true;
}

/* Up to 3.11: whether the frame is the outermost of those that the present evaluator runs. */
static inline bool python_ends_cframe(const struct python_walk *walk,
                                      const struct python_layout *layout, const uint8_t *frame)
{
    if (layout->cframe_frame)
        return walk->frame == walk->outer_frame;
    /* In 3.10 each frame has its own, but for a waiting generator that a throw passes through. */
    return !python_field(uint64_t, frame, layout->frame_generator) ||
           python_field(int32_t, frame, layout->frame_stack_depth) <= 0;
}

/* Fills in the next frame, unless the walk breaks. If that has code, `walk->code` describes it. */
static inline enum python_end python_walk_step(struct python_walk *walk,
                                               struct python_reader *reader,
                                               const struct python_interpreter *python,
                                               uint64_t seed, struct python_frame *out)
{
    const struct python_layout *layout = &python->layout;
    uint64_t address = walk->frame;
    const uint8_t *frame = python_view(reader, address, layout->frame_size);

    if (!frame)
        return PYTHON_BROKEN;

    /* From 3.14 the low bits are a tag. */
    uint64_t code = python_field(uint64_t, frame, layout->frame_code) & ~7ULL;
    uint64_t instruction = python_field(uint64_t, frame, layout->frame_instruction);

    walk->frame = python_field(uint64_t, frame, layout->frame_previous);
    *out = (struct python_frame){0};
    if (layout->frame_owner && frame[layout->frame_owner] >= PYTHON_FIRST_C_OWNER) {
        out->anchor = address | 1;
        return walk->frame ? PYTHON_GOES_ON : PYTHON_WHOLE;
    }
    if (layout->cframe_previous && python_ends_cframe(walk, layout, frame)) {
        out->anchor = walk->cframe | 1;
        python_enter_cframe(walk, reader, layout, walk->outer_cframe);
    }
    if ((!code || code != walk->code_address) &&
        !python_read_code(walk, reader, python, code, seed))
        return PYTHON_BROKEN;
    if (!layout->code_instructions) {
        out->offset = 2 * instruction; /* 3.10 counts instructions, from -1 */
        out->code = walk->code.id;
    } else {
        int64_t offset = instruction - code - layout->code_instructions;

        /* As in a traceback, a frame that is still being set up is left out. */
        out->offset = offset;
        out->code = offset >= (int64_t)walk->first_instruction ? walk->code.id : 0;
    }
    return walk->frame ? PYTHON_GOES_ON : PYTHON_WHOLE;
}
