/*
 * No frame is walked twice. A walk is decided by the registers that it starts from and the words
 * that it reads. So each writer keeps its last stack, with the registers at each frame and every
 * word that led on from there. A new walk ends at the first frame whose registers it meets again,
 * if those words still stand. Checking them is quick, since the loads do not depend on each other.
 */
#include "preload/library/stacks/stack.h"

#include "preload/library/python/python_stack.h"
#include "preload/library/stacks/rule_cache.h"
#include "preload/library/stacks/stack_cache.h"
#include ARCH_STEP_HEADER

enum {
    CHECKS_PER_FRAME = 3,
    /* A program whose stacks seldom repeat does without the cache, and tries it now and then. */
    MISS_PENALTY = 2,
    MOST_CREDIT = 8192,
    TRIAL_CREDIT = 2048,
    SKIPPED_CALLS = 32768,
};

/* On a frame that a guess has led to, since that bears on the next step. It is not sent. */
#define FRAME_IS_GUESSED (1ULL << 62)

size_t last_stack_size(const struct settings *settings)
{
    return stack_capacity(settings) *
               (sizeof(struct known_frame) + CHECKS_PER_FRAME * sizeof(struct stack_check)) +
           settings->max_depth * sizeof(struct walked_frame);
}

static NOINLINE void reset_last_stack(struct writer *writer, uint32_t rules_version)
{
    const struct session *session = writer->session;
    struct last_stack *last = &writer->stack;
    size_t capacity = stack_capacity(&session->settings);

    last->frames = (void *)(session->stack_memory +
                            (writer - session->writers) * last_stack_size(&session->settings));
    last->checks = (void *)(last->frames + capacity);
    last->walked = (void *)(last->checks + CHECKS_PER_FRAME * capacity);
    last->reusable = 0;
    last->rules_version = rules_version;
}

INLINE bool is_known_frame(const struct known_frame *frame, uint64_t pc, uint64_t sp,
                           uint64_t frame_pointer)
{
    return frame->sp == sp && frame->pc == pc &&
           (!frame->needs_frame_pointer || frame->frame_pointer == frame_pointer);
}

/* Goes through the last stack, from the inside out, in step with a walk. */
struct comparison {
    uint32_t left;    /* frames that the walk has not passed */
    uint32_t checked; /* checks that are known to hold */
};

/* Whether the last stack's `left` outermost frames are the rest of this one. */
INLINE bool meets_last_stack(const struct last_stack *last, struct comparison *comparison,
                             uint64_t pc, uint64_t sp, uint64_t frame_pointer)
{
    while (comparison->left && last->frames[comparison->left - 1].sp < sp)
        comparison->left--;
    if (!comparison->left)
        return false;

    const struct known_frame *frame = &last->frames[comparison->left - 1];

    if (!is_known_frame(frame, pc, sp, frame_pointer))
        return false;
    if (comparison->checked < frame->checks_end)
        comparison->checked = first_failure(last->checks, frame->checks_end);
    if (comparison->checked >= frame->checks_end)
        return true;
    while (comparison->left && last->frames[comparison->left - 1].checks_end > comparison->checked)
        comparison->left--;
    return false;
}

/* Puts the walked frames on top of the kept ones. `frame_pointer` is the innermost kept one's. */
INLINE void remember(struct last_stack *last, uint32_t kept, uint32_t added, uint64_t frame_pointer,
                     bool is_plain)
{
    struct known_frame *known = &last->frames[kept];
    uint32_t checks = kept ? known[-1].checks_end : 0;
    bool is_needed = kept && known[-1].needs_frame_pointer;

    for (const struct walked_frame *walked = last->walked + added; walked-- > last->walked;) {
        if (is_plain || walked->return_address.address)
            last->checks[checks++] = walked->return_address;
        if (!is_plain && walked->other.address)
            last->checks[checks++] = walked->other;
        if (is_needed && walked->frame_pointer_at)
            last->checks[checks++] = (struct stack_check){walked->frame_pointer_at, frame_pointer};
        is_needed =
            step_reads_frame_pointer(walked->rule) || (is_needed && !walked->frame_pointer_at);
        frame_pointer = walked->frame_pointer;
        *known++ = (struct known_frame){walked->pc, walked->sp, frame_pointer, checks, is_needed};
    }
    last->reusable = kept + added;
}

/* Takes one step, and notes what it rested on. */
INLINE enum walk_step step_and_note(struct walk *walk, struct stack_reader *reader,
                                    struct walked_frame *frame, uint64_t rule)
{
    reader->word_at = reader->peek_at = 0;

    enum walk_step step = walk_step(walk, reader, rule);

    frame->rule = rule;
    frame->return_address = (struct stack_check){reader->word_at, reader->word};
    if (!reader->is_confined)
        frame->other = (struct stack_check){reader->peek_at, reader->peeked};
    frame->frame_pointer_at = walk_frame_pointer(walk).saved_at;
    return step;
}

/*
 * The usual walk: plain steps, by cached rules, on the thread's own stack, until the last stack is
 * met. Knowing that, the compiler leaves out most of the code. False if this is another kind.
 */
INLINE bool walk_plainly(struct writer *writer, struct origin origin, union record_header *header)
{
    const struct session *session = writer->session;
    struct last_stack *last = &writer->stack;
    struct walk walk = walk_from_origin(origin);
    struct stack_reader reader = stack_reader_at(walk.sp, true);
    struct comparison comparison = {.left = last->reusable};
    struct walked_frame *frame = last->walked, *end = frame + session->settings.max_depth;
    uint64_t frame_pointer;

    if (last->rules_version != load_relaxed(&session->channel->rules_version))
        return false;
    for (;; frame++) {
        frame_pointer = register_value(&walk_frame_pointer(&walk), &reader);
        if (reader.has_strayed)
            return false;
        if (meets_last_stack(last, &comparison, walk.pc, walk.sp, frame_pointer))
            break;

        uint64_t rule = recall_rule(session->rule_cache, walk_place(&walk), last->rules_version);

        if (!comparison.left || frame == end || !step_is_plain(rule))
            return false;
        frame->pc = walk.pc;
        frame->sp = walk.sp;
        frame->frame_pointer = frame_pointer;
        if (step_and_note(&walk, &reader, frame, rule) != STEP_ON)
            return false;
    }

    uint32_t added = frame - last->walked;

    if (comparison.left + added > 2 * session->settings.max_depth)
        return false;
    remember(last, comparison.left, added, frame_pointer, true);
    header->word =
        (union record_header){.flags = last->end, .kept = comparison.left, .added = added}.word;
    return true;
}

static NOINLINE FLATTEN union record_header walk_any_stack(struct writer *writer,
                                                           struct origin origin)
{
    const struct session *session = writer->session;
    struct last_stack *last = &writer->stack;
    uint32_t version = load_relaxed(&session->channel->rules_version), added = 0, kept = 0;
    uint32_t max_depth = session->settings.max_depth;

    if (unlikely(last->rules_version != version || !last->frames))
        reset_last_stack(writer, version);

    struct walk walk = walk_from_origin(origin);
    struct stack_reader reader = stack_reader_at(walk.sp, false);
    struct comparison comparison = {.left = last->reusable};
    uint64_t frame_pointer = 0;
    bool is_reusable = true;
    unsigned end = FLAG_STACK_STUCK;

    for (enum walk_step step = STEP_ON; step == STEP_ON;) {
        uint64_t pc =
            walk.pc | walk.interrupted * FRAME_INTERRUPTED | walk.guessed * FRAME_IS_GUESSED;

        frame_pointer = register_value(&walk_frame_pointer(&walk), &reader);
        if (meets_last_stack(last, &comparison, pc, walk.sp, frame_pointer) &&
            comparison.left + added <= 2 * max_depth) {
            kept = comparison.left;
            end = last->end;
            break;
        }

        uint64_t rule = recall_rule(session->rule_cache, walk_place(&walk), version);

        if (rule == RULE_UNKNOWN)
            rule = find_rule_slowly(writer, walk_place(&walk));
        if (unlikely(rule >= RULE_UNKNOWN || added == max_depth)) {
            end = added == max_depth ? FLAG_STACK_TOO_DEEP : FLAG_STACK_STUCK;
            is_reusable &= rule == RULE_NO_CODE && added < max_depth;
            break;
        }

        struct walked_frame *frame = &last->walked[added++];

        frame->pc = pc;
        frame->sp = walk.sp;
        frame->frame_pointer = frame_pointer;
        is_reusable &= !step_reads_other_register(rule);
        step = step_and_note(&walk, &reader, frame, rule);
        end = step == STEP_ROOT ? FLAG_STACK_WHOLE : FLAG_STACK_STUCK;
    }
    last->end = end;
    if (likely(is_reusable && !reader.has_strayed))
        remember(last, kept, added, frame_pointer, false);
    else
        last->reusable = kept;
    return (union record_header){.flags = end, .kept = kept, .added = added};
}

/* Gives a header's `kept`, `added` and stack flag. The added frames are in `walked`. */
INLINE union record_header walk_stack(struct writer *writer, struct origin origin)
{
    union record_header header;

    return likely(walk_plainly(writer, origin, &header)) ? header : walk_any_stack(writer, origin);
}

INLINE void add_frames(struct draft *draft, const struct writer *writer, uint32_t count)
{
    for (const struct walked_frame *frame = writer->stack.walked; count--; frame++)
        draft_add(draft, frame->pc & ~FRAME_IS_GUESSED);
}

INLINE bool write_allocation(struct writer *writer, union record_header header, uint32_t added,
                             uint64_t address, uint64_t size)
{
    struct draft draft;

    if (!draft_begin_sized(&draft, writer, header, record_words[RECORD_ALLOC] + added))
        return false;
    draft_add(&draft, address);
    draft_add(&draft, size);
    add_frames(&draft, writer, added);
    draft_send(&draft, writer);
    return true;
}

INLINE union record_header cached_header(const struct cached_stack *stack, uint8_t flags)
{
    return (union record_header){.word = stack->header.word |
                                         (union record_header){.flags = flags}.word};
}

INLINE void write_cached(struct writer *writer, const struct cached_stack *stack, uint8_t flags,
                         uint64_t address, uint64_t size)
{
    if (!write_in_line(writer, RECORD_ALLOC, cached_header(stack, flags), address, size))
        write_allocation(writer, cached_header(stack, flags), 0, address, size);
}

/* `miss` is NULL if the cache was skipped. */
static NOINLINE FLATTEN void walk_and_write(struct writer *writer, struct origin origin,
                                            uint32_t flags, uint64_t address, uint64_t size,
                                            const struct stack_miss *miss)
{
    union record_header header = walk_stack(writer, origin);
    uint32_t stack_flags = header.flags;

    if (runs_python(writer->session))
        stack_flags |= send_python_stack(writer, header);
    header.word |= (union record_header){.type = RECORD_ALLOC, .flags = stack_flags | flags}.word;

    bool can_be_checked = writer->stack.reusable == header.kept + header.added;

    if (write_allocation(writer, header, header.added, address, size) && miss && can_be_checked &&
        writer->stack.reusable)
        stack_cache_offer(writer, *miss, stack_flags);
}

/* Whether to look in the cache, which is then fit for use. */
INLINE bool prepare_cache(struct writer *writer, bool has_python)
{
    struct stack_cache *cache = &writer->cache;

    if (cache->credit <= 0) {
        if (cache->credit++ < 0)
            return false;
        /* A borrowed writer soon has another thread, and sampled calls are too few. */
        cache->credit =
            writer == thread.writer && !writer->session->settings.period ? TRIAL_CREDIT : 0;
        return false;
    }

    uint64_t stamp =
        load_relaxed(&writer->session->channel->rules_version) + (has_python ? python_stamp() : 0);

    if (unlikely(cache->stamp != stamp || !cache->memory))
        stack_cache_reset(writer, stamp);
    return true;
}

static NOINLINE FLATTEN void look_up_and_write(struct origin origin, uint8_t flags,
                                               uint64_t address, uint64_t size,
                                               struct writer *writer)
{
    struct stack_cache *cache = &writer->cache;
    const struct cached_stack *stack = NULL;
    struct stack_miss miss;
    bool has_python = runs_python(writer->session);

    if (has_python) {
        note_python_block(writer->session, address, size);
        set_reading_python(writer, true);
    }

    bool uses_cache = prepare_cache(writer, has_python);

    if (uses_cache)
        stack = stack_cache_find(cache->memory, origin, &miss);
    if (has_python)
        set_reading_python(writer, false);
    cache->repeated = stack == cache->latest && !has_python ? stack : NULL;
    cache->latest = stack;
    if (stack) {
        cache->credit += cache->credit < MOST_CREDIT;
        write_cached(writer, stack, flags, address, size);
    } else {
        if (uses_cache)
            cache->credit =
                cache->credit > MISS_PENALTY ? cache->credit - MISS_PENALTY : -SKIPPED_CALLS;
        walk_and_write(writer, origin, flags, address, size, uses_cache ? &miss : NULL);
    }
    writer_put_back(writer);
}

static NOINLINE void write_and_put_back(struct writer *writer, union record_header header,
                                        uint64_t address, uint64_t size)
{
    write_allocation(writer, header, 0, address, size);
    writer_put_back(writer);
}

static NOINLINE void borrow_and_write(struct origin origin, uint8_t flags, uint64_t address,
                                      uint64_t size, struct session *session)
{
    struct writer *writer = borrow_writer(session);

    if (writer)
        look_up_and_write(origin, flags, address, size, writer);
}

/* It ends in a jump wherever it would need a call, and so has few registers to save. */
FLATTEN void send_allocation(struct origin origin, uint8_t flags, uint64_t address, uint64_t size,
                             struct session *session)
{
    struct writer *writer = writer_take_own();

    if (unlikely(!writer)) {
        borrow_and_write(origin, flags, address, size, session);
        return;
    }

    const struct cached_stack *repeated = writer->cache.repeated;

    /*
     * A loop with one call needs no search, and so none of the registers that it would take.
     * Without Python, the stamp is the rules' version alone.
     */
    if (!repeated || writer->cache.stamp != load_relaxed(&session->channel->rules_version) ||
        runs_python(session) || !is_cached_stack(repeated, origin))
        look_up_and_write(origin, flags, address, size, writer);
    else if (write_in_line(writer, RECORD_ALLOC, cached_header(repeated, flags), address, size))
        writer_put_back(writer);
    else
        write_and_put_back(writer, cached_header(repeated, flags), address, size);
}

void send_mapping(struct session *session, const struct origin *origin,
                  const struct mapping_call *call)
{
    struct writer *writer = writer_take(session);
    struct draft draft;

    if (!writer)
        return;

    union record_header header =
        origin ? walk_any_stack(writer, *origin) : (union record_header){0};
    uint32_t walked = header.added;

    if (origin && runs_python(session))
        header.flags |= send_python_stack(writer, header);
    header.type = RECORD_MAPPING;
    header.added += origin && call->function;
    if (draft_begin(&draft, writer, header)) {
        draft_add(&draft, call->address);
        draft_add(&draft, call->size);
        draft_add(&draft, call->old_address);
        draft_add(&draft, call->old_size);
        draft_add(&draft, call->entered);
        if (header.added > walked)
            draft_add(&draft, call->function | FRAME_INTERRUPTED);
        add_frames(&draft, writer, walked);
        draft_send(&draft, writer);
    }
    writer_put_back(writer);
}
