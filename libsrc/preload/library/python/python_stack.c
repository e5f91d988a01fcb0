#include "preload/library/python/python_stack.h"

#include "preload/library/loader.h"
#include "preload/library/python/last_frames.h"
#include "preload/library/python/python_objects.h"

enum {
    MOST_NAPS = 50,
    CHECKS_PER_STEP = 6, /* at most */
};

struct python_memory python_memory;

/* The ids of the codes that have been sent. Each session has other ids. */
static _Atomic uint64_t known_codes[1 << PYTHON_KNOWN_BITS];

size_t last_python_size(const struct settings *settings)
{
    return (sizeof(struct python_frame) + 2 * sizeof(struct python_step)) * settings->max_depth;
}

/* Code objects. */

static uint32_t readable_size(uint64_t address, uint32_t size)
{
    for (uint64_t at = address; at < address + size; at = (at | (SMALLEST_PAGE - 1)) + 1)
        if (!has_page(PLAIN_READER, at))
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
        struct recalled_code *recalled = recalled_at(PLAIN_READER, walk->code_address);

        store_release(&recalled->id, code->id);
        store_release(&recalled->check,
                      code->id ^ walk->code_address ^ recall_epoch(walk->code_version));
    }
    return true;
}

/* Frames. */

/* The last stack's `reused` outermost frames, and `added` more in `walked`. */
struct walked_frames {
    uint32_t reused, added;
    enum python_end end;
};

INLINE bool is_in_python(const struct channel *channel, uint64_t pc)
{
    return pc - channel->python_code_start < channel->python_code_size;
}

/*
 * A thread outside Python may have kept the state of an interpreter that has ended. And the loader
 * unmaps a libpython without a word to us, at any moment when no call into it is under way.
 */
INLINE bool may_read_python(const struct writer *writer, union record_header native)
{
    const struct channel *channel = writer->session->channel;

    for (uint32_t level = native.kept + native.added; level--;)
        if (likely(is_in_python(channel, walked_pc(writer, native, level))))
            return true;
    return (native.flags & FLAG_STACK) != FLAG_STACK_WHOLE && is_in_python(channel, lasting_python);
}

/* False if the thread has no frames that may be read. */
INLINE bool begin_walk(struct python_lead *lead, struct python_walk *walk,
                       const struct channel *channel)
{
    uint64_t unmappings = load_acquire(&python_memory.unmappings);

    if (likely(follow_last_lead(lead, walk, channel->python.key, unmappings)))
        return true;
    lead->count = 0;

    struct python_reader reader = {&python_memory, lead};
    uint64_t state = python_thread_state(&reader, &channel->python, thread_pointer());

    /* The value may be that of a deleted key with the same number, which only libc can tell. */
    if (state && next.pthread_getspecific &&
        (uintptr_t)next.pthread_getspecific(lead->checks[0].value >> 32) != state)
        state = 0;

    uint64_t finalizer = state ? python_word(&reader, channel->python_finalizing) : 0;
    /* The thread that ends the interpreter frees the frames of all others, as they run on. */
    bool has_frames = (!finalizer || finalizer == state) &&
                      python_walk_begin(walk, &reader, &channel->python.layout, state);

    if (!has_frames || lead->count > LEAD_WORDS) {
        lead->count = 0;
        return has_frames;
    }
    lead->thread = thread_pointer();
    lead->unmappings = unmappings;
    lead->frame = walk->frame;
    lead->cframe = walk->cframe;
    lead->outer_cframe = walk->outer_cframe;
    lead->outer_frame = walk->outer_frame;
    return true;
}

INLINE struct walked_frames walk_frames(struct writer *writer, union record_header native)
{
    const struct session *session = writer->session;
    const struct python_interpreter *python = &session->channel->python;
    struct last_python *last = &writer->python;
    uint32_t usable = last->epoch == recall_epoch(0) ? last->reusable : 0;
    struct walked_frames found = {.end = PYTHON_GOES_ON};
    struct python_walk walk; /* zeroing all of it would cost as much as a step */

    walk.outer_cframe = walk.outer_frame = walk.code_address = walk.code.id = 0;
    walk.is_recalled = false;
    if (!may_read_python(writer, native) || !begin_walk(&last->lead, &walk, session->channel))
        return found;
    for (; found.end == PYTHON_GOES_ON; found.added++) {
        struct python_step *step = &last->walked[found.added];

        if (found.added < SOUGHT_FRAMES && found.added + usable <= session->settings.max_depth)
            found.reused = meet_last_frames(last->steps, &usable, &walk, &python->layout);
        if (found.reused || found.added == session->settings.max_depth) {
            found.end = found.reused ? PYTHON_WHOLE : PYTHON_TOO_DEEP;
            break;
        }
        step_begin(step, &walk);
        found.end = python_walk_step(&walk, PLAIN_READER, python, session->number, &step->found);
        if (unlikely(found.end == PYTHON_BROKEN ||
                     (step->found.code && !walk.is_recalled && !make_known(writer, &walk)))) {
            found.end = PYTHON_BROKEN;
            count_problem(session, PROBLEM_PYTHON);
            break;
        }
        step_end(step, &walk, PLAIN_READER, &python->layout);
    }
    return found;
}

/* Puts the walked steps on top of the reused ones. */
INLINE void keep_steps(struct last_python *last, struct walked_frames found,
                       const struct python_layout *layout)
{
    /* In 3.10 a step depends on more of the frame than is checked. */
    bool is_reusable = found.end == PYTHON_WHOLE && layout->code_instructions;

    last->epoch = recall_epoch(0);
    last->reusable = found.reused;
    for (uint32_t i = 0; i < found.added; i++) {
        const struct python_step *step = &last->walked[found.added - 1 - i];

        last->steps[found.reused + i] = *step;
        is_reusable &= step->identity.address != 0;
        last->reusable += is_reusable;
    }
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

/* Makes the steps' frames the last ones. Gives how many of the outermost were there already. */
INLINE uint32_t take_over(struct writer *writer, union record_header native, uint32_t reused,
                          uint32_t count)
{
    struct last_python *last = &writer->python;
    /* Reused frames keep their places if all their evaluators' native frames were kept too. */
    uint32_t kept = last->deepest_anchor < native.kept && reused <= last->count ? reused : 0;
    uint32_t level = 0;

    if (!kept)
        last->deepest_anchor = 0;
    for (uint32_t i = kept; i < count; i++) {
        struct python_frame frame = last->steps[i].found, *before = &last->frames[i];

        if (frame.anchor) {
            frame.anchor = find_anchor(writer, native, frame.anchor, before->anchor, level + 1);
            level = frame.anchor ?: level;
            if ((frame.anchor ?: UINT32_MAX) > last->deepest_anchor)
                last->deepest_anchor = frame.anchor ?: UINT32_MAX;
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

FLATTEN uint8_t send_python_stack(struct writer *writer, union record_header native)
{
    const struct session *session = writer->session;
    const struct python_layout *layout = &session->channel->python.layout;
    struct last_python *last = &writer->python;

    if (unlikely(!last->frames)) {
        last->frames = (void *)(session->python_memory +
                                (writer - session->writers) * last_python_size(&session->settings));
        last->steps = (void *)(last->frames + session->settings.max_depth);
        last->walked = last->steps + session->settings.max_depth;
    }
    set_reading_python(writer, true);

    struct walked_frames found = walk_frames(writer, native);
    uint32_t count = found.reused + found.added;

    set_reading_python(writer, false);
    keep_steps(last, found, layout);
    if (!count)
        return 0;

    uint32_t kept = take_over(writer, native, found.reused, count);
    bool is_sent = (kept == count && count == last->count && found.end == last->end) ||
                   send_frames(writer, kept, count, found.end);

    last->count = is_sent ? count : 0;
    last->end = found.end;
    return is_sent ? FLAG_PYTHON : 0;
}

INLINE struct stack_check check_of(uint64_t address, uint64_t value)
{
    return (struct stack_check){address, value};
}

int copy_python_checks(struct stack_check *checks, uint32_t room, const struct writer *writer,
                       uint8_t flags)
{
    const struct python_layout *layout = &writer->session->channel->python.layout;
    const struct last_python *last = &writer->python;
    struct stack_check *check = checks;

    if (!(flags & FLAG_PYTHON)) {
        union record_header native = {.flags = flags, .kept = writer->stack.reusable};

        return may_read_python(writer, native) ? -1 : 0;
    }
    if (!last->lead.count || last->reusable != last->count ||
        last->lead.count + CHECKS_PER_STEP * last->count > room)
        return -1;
    for (uint32_t i = 0; i < last->lead.count; i++)
        *check++ = last->lead.checks[i];
    for (const struct python_step *step = last->steps + last->count; step-- > last->steps;) {
        const struct python_step *outer = step > last->steps ? step - 1 : NULL;

        *check++ = check_of(step->frame + layout->frame_instruction, step->instruction);
        *check++ = check_of(step->frame + layout->frame_code, step->code);
        *check++ = check_of(step->frame + layout->frame_previous, outer ? outer->frame : 0);
        *check++ = step->identity;
        if (!outer || outer->cframe == step->cframe)
            continue;
        if (!outer->outer_cframe)
            return -1;
        *check++ = check_of(outer->cframe + layout->cframe_previous, outer->outer_cframe);
        *check++ = check_of(outer->outer_cframe + layout->cframe_frame, outer->outer_frame);
    }
    return check - checks;
}

static void forget_pages(uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < count && i < READABLE_PAGES; i++) {
        _Atomic uint64_t *known = &python_memory.pages[(first + i) % READABLE_PAGES];

        if (load_relaxed(known) - 1 - first < count)
            store_relaxed(known, 0);
    }
    atomic_fetch_add(&python_memory.unmappings, 1);
}

void python_memory_goes(const struct session *session, uint64_t caller, uint64_t start,
                        uint64_t size)
{
    const struct channel *channel = session->channel;
    const uint32_t never = 0;

    /* A thread may have begun its walk just before the interpreter began to end. */
    if ((is_in_python(channel, lasting_python) || is_in_python(channel, caller)) &&
        python_word(PLAIN_READER, channel->python_finalizing))
        for (uint32_t i = 0, naps = 0; i < session->settings.ring_count; i++)
            while (load_acquire(&session->writers[i].python.is_walking) && naps++ < MOST_NAPS)
                nap_on(&never, never);
    forget_pages(start / SMALLEST_PAGE, size / SMALLEST_PAGE + 1);
}

void python_modules_have_changed(void)
{
    if (load_relaxed(&python_memory.knows_pages))
        forget_pages(0, UINT64_MAX);
}
