#include "preload/library/python/python_stack.h"

#include "preload/library/python/python_memory.h"
#include "preload/library/python/python_objects.h"
#include "preload/library/stack.h"
#include "python/frame_walk.h"

enum {
    MOST_NAPS = 50,
    DEBUG_HEADER = 16, /* what Python's debug hooks put before an object */
};

static struct python_reader reader;

/* The ids of the codes that have been sent. Each session has other ids. */
static _Atomic uint64_t known_codes[1 << PYTHON_KNOWN_BITS];

size_t last_python_size(const struct settings *settings)
{
    return 2 * sizeof(struct python_frame) * settings->max_depth;
}

/* Code objects. */

static uint32_t readable_size(uint64_t address, uint32_t size)
{
    for (uint64_t at = address; at < address + size; at = (at | (SMALLEST_PAGE - 1)) + 1)
        if (!has_page(&reader, at))
            return at - address;
    return size;
}

static bool send_part(struct writer *writer, const struct python_code *code, enum python_part part)
{
    /* An object is aligned, so the rest of its last word can be read too. */
    uint64_t address = code->parts[part];
    uint32_t size = address % 8 ? 0 : readable_size(address, code->sizes[part]);
    uint32_t most = python_piece_words(&writer->session->settings);
    struct draft draft;

    for (uint32_t offset = 0; offset < size;) {
        uint32_t left = (size - offset + 7) / 8, words = left < most ? left : most;
        union python_piece piece = {.offset = offset,
                                    .part = part,
                                    .is_last = words == left,
                                    .minor = writer->session->channel->python.layout.minor};

        if (!draft_begin(&draft, writer,
                         (union record_header){.type = RECORD_PYTHON_PART, .added = words}))
            return false;
        draft_add(&draft, code->id);
        draft_add(&draft, piece.word);
        draft_add(&draft, code->first_line);
        for (; words--; offset += 8)
            draft_add(&draft, word_in_stack(address + offset));
        draft_send(&draft, writer);
    }
    return true;
}

/* Sends it, unless that has been done. */
static NOINLINE bool make_known(struct writer *writer, const struct python_walk *walk)
{
    const struct session *session = writer->session;
    const struct python_code *code = &walk->code;
    _Atomic uint64_t *known = &known_codes[code->id >> (64 - PYTHON_KNOWN_BITS)];

    if (load_acquire(known) != code->id) {
        for (enum python_part part = 0; part < PYTHON_PARTS; part++)
            if (!send_part(writer, code, part))
                return false;
        store_release(known, code->id);
        ask_python_for_its_allocator();
    }
    if (session->channel->python.layout.code_version
            ? walk->code_version
            : !session->settings.period && load_relaxed(&python_objects_use_malloc)) {
        struct recalled_code *recalled = recalled_at(&reader, walk->code_address);

        store_release(&recalled->id, code->id);
        store_release(&recalled->check,
                      code->id ^ walk->code_address ^ recall_epoch(walk->code_version));
    }
    return true;
}

INLINE void forget_code_at(uint64_t address)
{
    if (unlikely(python_recall(&reader, address, 0)))
        store_relaxed(&recalled_at(&reader, address)->id, 0);
}

/* Frames. */

/* Gives how many it has put in `walked`. */
static uint32_t walk_frames(struct writer *writer, enum python_end *end)
{
    const struct session *session = writer->session;
    const struct python_interpreter copy = session->channel->python, *python = &copy;
    uint64_t state = python_thread_state(&reader, python, thread_pointer());
    uint64_t finalizer = state ? python_word(&reader, session->channel->python_finalizing) : 0;
    struct python_frame *walked = writer->python.walked;
    struct python_walk walk = {0};
    uint32_t count = 0;

    /* The thread that ends the interpreter frees the frames of all others, as they run on. */
    if ((finalizer && finalizer != state) ||
        !python_walk_begin(&walk, &reader, &python->layout, state))
        return 0;
    for (*end = PYTHON_GOES_ON; *end == PYTHON_GOES_ON; count++) {
        if (count == session->settings.max_depth) {
            *end = PYTHON_TOO_DEEP;
            break;
        }
        *end = python_walk_step(&walk, &reader, python, session->number, &walked[count]);
        if (unlikely(*end == PYTHON_BROKEN ||
                     (walked[count].code && !walk.is_recalled && !make_known(writer, &walk)))) {
            *end = PYTHON_BROKEN;
            count_problem(session, PROBLEM_PYTHON);
            break;
        }
    }
    return count;
}

INLINE bool holds_anchor(const struct writer *writer, union record_header native, uint32_t level,
                         uint32_t anchor)
{
    return level && level < native.kept + native.added &&
           python_anchor_within(anchor, walked_stack_pointer(writer, native, level),
                                walked_stack_pointer(writer, native, level - 1));
}

/* The level of its native frame from the root, or 0. Mostly it is the one that it was before. */
INLINE uint32_t find_anchor(const struct writer *writer, union record_header native,
                            uint32_t anchor, uint32_t before, uint32_t first)
{
    if (likely(holds_anchor(writer, native, before, anchor)))
        return before;
    for (uint32_t level = first; level < native.kept + native.added; level++)
        if (holds_anchor(writer, native, level, anchor))
            return level;
    return 0;
}

/* Makes the walked frames the last ones. Gives how many of the outermost were there already. */
static uint32_t take_over(struct writer *writer, union record_header native, uint32_t count)
{
    struct last_python *last = &writer->python;
    uint32_t kept = 0, level = 0;

    for (uint32_t i = 0; i < count; i++) {
        struct python_frame frame = last->walked[count - 1 - i], *before = &last->frames[i];

        if (frame.anchor) {
            frame.anchor = find_anchor(writer, native, frame.anchor, before->anchor, level + 1);
            level = frame.anchor ?: level;
        }
        kept += kept == i && i < last->count && frame.code == before->code &&
                frame.offset == before->offset && frame.anchor == before->anchor;
        *before = frame;
    }
    return kept;
}

static bool send_frames(struct writer *writer, uint32_t kept, uint32_t count, enum python_end end)
{
    union record_header header = {
        .type = RECORD_PYTHON_STACK, .kept = kept, .added = 2 * (count - kept)};
    uint32_t size = record_words[RECORD_PYTHON_STACK] + header.added;

    if (unlikely(size > writer->checkpoint - writer->head) && !make_room(writer, size))
        return false;

    struct draft draft = {writer->words, writer->mask, writer->head};

    /* It only prepares the next record, and so is spared the reading of the clock. */
    draft_add(&draft, header.word);
    draft_add(&draft, 0);
    draft_add(&draft, end);
    for (const struct python_frame *frame = &writer->python.frames[kept]; kept++ < count; frame++) {
        draft_add(&draft, frame->code);
        draft_add(&draft, (uint64_t)frame->anchor << 32 | frame->offset);
    }
    draft_send(&draft, writer);
    return true;
}

uint8_t send_python_stack(struct writer *writer, union record_header native, uint64_t block)
{
    const struct session *session = writer->session;
    struct last_python *last = &writer->python;
    enum python_end end = PYTHON_WHOLE;

    if (unlikely(!last->frames)) {
        last->frames = (void *)(session->python_memory +
                                (writer - session->writers) * last_python_size(&session->settings));
        last->walked = last->frames + session->settings.max_depth;
    }
    if (!session->channel->python.layout.code_version) {
        forget_code_at(block);
        forget_code_at(block + DEBUG_HEADER);
    }
    store_relaxed(&last->is_walking, true);
    signal_fence();

    uint32_t count = walk_frames(writer, &end);

    store_release(&last->is_walking, false);
    if (!count)
        return 0;

    uint32_t kept = take_over(writer, native, count);
    bool is_sent = (kept == count && count == last->count && end == last->end) ||
                   send_frames(writer, kept, count, end);

    last->count = is_sent ? count : 0;
    last->end = end;
    return is_sent ? FLAG_PYTHON : 0;
}

void python_memory_goes(const struct session *session, uint64_t start, uint64_t size)
{
    const uint32_t never = 0;
    uint64_t first = start / SMALLEST_PAGE, count = size / SMALLEST_PAGE + 1;

    /* A thread may have begun its walk just before the interpreter began to end. */
    if (python_word(&reader, session->channel->python_finalizing))
        for (uint32_t i = 0, naps = 0; i < session->settings.ring_count; i++)
            while (load_acquire(&session->writers[i].python.is_walking) && naps++ < MOST_NAPS)
                nap_on(&never, never);
    for (uint64_t i = 0; i < count && i < READABLE_PAGES; i++) {
        _Atomic uint64_t *known = &reader.pages[(first + i) % READABLE_PAGES];

        if (load_relaxed(known) - 1 - first < count)
            store_relaxed(known, 0);
    }
}
