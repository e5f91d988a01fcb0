/*
 * The wrappers of the heap's functions. A call that is not recorded costs a few comparisons and a
 * jump. Only a thread's outermost allocation counts, and every free.
 */
#include "preload/library/hooks.h"

#include <unwind.h>

#include "allocators/in_place.h"
#include "preload/library/loader.h"
#include "preload/library/nesting.h"
#include "preload/library/sampling/marks.h"
#include "preload/library/sampling/sampling.h"
#include "preload/library/stacks/stack.h"

struct hook exported_hooks[EXPORTED_COUNT], spare_hooks[SPARE_HOOKS];

INLINE uintptr_t argument(uint8_t position, PARAMETERS)
{
    return position == 1   ? a
           : position == 0 ? 1
           : position == 2 ? b
           : position == 3 ? c
           : position == 4 ? d
           : position == 5 ? e
                           : f;
}

INLINE uint64_t size_of(struct shape shape, PARAMETERS)
{
    uint64_t size;

    return __builtin_mul_overflow(argument(shape.size, ARGUMENTS), argument(shape.count, ARGUMENTS),
                                  &size)
               ? UINT64_MAX
               : size;
}

INLINE bool resizes(struct shape shape)
{
    return shape.role == SITE_RESIZE || shape.role == SITE_RESIZE_OR_FREE ||
           shape.role == SITE_RESIZE_IN_PLACE;
}

/* A resize takes its block's mark away, and a signal handler may jump out of it. */
INLINE bool may_be_recorded(uintptr_t block)
{
    return thread.frees != FREES_NONE && block &&
           (thread.frees == FREES_ALL || is_marked(block) || unlikely(block == thread.resizing));
}

/* Whether the real function can be called with no more ado. The thread must be up to date. */
INLINE bool passes(const struct hook *hook, struct shape shape, PARAMETERS)
{
    if ((shape.role == SITE_FREE || resizes(shape)) &&
        may_be_recorded(argument(shape.pointer, ARGUMENTS)))
        return false;
    if (shape.role == SITE_FREE)
        return true;

    uint64_t size = size_of(shape, ARGUMENTS);

    if (likely(hook->is_leaf && size < thread.left)) {
        thread.left -= size;
        return true;
    }
    return thread.wanted == WANT_NOTHING;
}

INLINE uint8_t release_flags(uintptr_t block)
{
    return ~block == thread.latest && thread.left == thread.left_after_latest ? FLAG_TEMPORARY : 0;
}

/* For a free, or the start of a resize. */
INLINE void send_release(struct session *session, enum record_type type, uintptr_t block)
{
    uint8_t flags = release_flags(block);

    if (thread.frees == FREES_MARKED)
        mark_clear(block);
    send_short(session, type, flags, block);
}

/* What most frees come to, if every call is recorded. False if this one needs send_release(). */
INLINE bool send_free_in_line(uintptr_t block)
{
    struct writer *writer = thread.frees == FREES_ALL ? writer_take_own() : NULL;

    if (unlikely(!writer))
        return false;

    bool is_sent = write_in_line(writer, RECORD_FREE,
                                 (union record_header){.flags = release_flags(block)}, block, 0);

    writer_put_back(writer);
    return is_sent;
}

static void end_resize(struct session *session, bool is_freed)
{
    if (!is_freed && thread.frees == FREES_MARKED)
        mark_set(thread.resizing);
    thread.resizing = 0;
    send_short(session, RECORD_RESIZE_END, is_freed ? FLAG_RESIZED : 0, 0);
}

/* Takes the block off the distance to the next sample, and says whether to record it. */
INLINE bool is_chosen(const struct session *session, uintptr_t block, uint64_t size)
{
    if (size < thread.left) {
        thread.left -= size;
        return false;
    }
    if (session->settings.period)
        thread.left = draw_distance(session->settings.period);
    thread.latest = ~block;
    thread.left_after_latest = thread.left;
    if (unlikely(thread.wanted != WANT_ALL))
        return false;
    if (session->settings.period)
        mark_set(block);
    return true;
}

struct effect {
    uintptr_t block; /* 0 if the call has made none */
    uint64_t size;
    bool frees_old;
};

INLINE struct effect effect_of(struct shape shape, uintptr_t result, PARAMETERS)
{
    uintptr_t pointer = argument(shape.pointer, ARGUMENTS);
    struct effect effect = {result, .size = size_of(shape, ARGUMENTS)};

    if (shape.role == SITE_ALLOC_INDIRECT) {
        effect.block = (int)result ? 0 : *(uintptr_t *)pointer;
    } else if (shape.role == SITE_RESIZE_IN_PLACE) {
        effect.size = size_after_xallocx(result, effect.size, c);
        effect.block = effect.size ? pointer : 0;
    } else if (shape.role == SITE_ALLOC_STRING) {
        effect.block = result == pointer ? 0 : result;
        for (effect.size = 1; effect.block && ((const char *)result)[effect.size - 1];)
            effect.size++;
    }
    effect.frees_old = effect.block || (shape.role == SITE_RESIZE && !effect.size) ||
                       shape.role == SITE_RESIZE_OR_FREE;
    return effect;
}

/* `old` is the block for which the call has begun a resize, or 0. */
INLINE void conclude(struct origin origin, struct effect effect, uintptr_t old)
{
    /* A signal handler or an inner call may have brought the thread up to date. */
    struct session *session = thread.session;
    bool has_old = old && thread.resizing == old;

    /* A handler has made a resize of its own, at which memscope has put this one's block back. */
    if (unlikely(old && !has_old && effect.frees_old && session))
        send_short(session, RECORD_FREE, 0, old);
    if (unlikely(!session)) {
        thread.resizing = 0;
    } else if (effect.block && is_chosen(session, effect.block, effect.size)) {
        if (has_old)
            thread.resizing = 0;
        send_allocation(origin, has_old ? FLAG_RESIZED : 0, effect.block, effect.size, session);
    } else if (has_old) {
        end_resize(session, effect.frees_old);
    }
}

/* The unwinder calls this as an exception leaves call_that_may_throw(). */
__attribute__((used)) static _Unwind_Reason_Code leave_by_exception(int version,
                                                                    _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE) {
        thread.call_frame = NULL;
        if (thread.resizing && thread.session)
            end_resize(thread.session, false);
    }
    return _URC_CONTINUE_UNWIND;
}

/* The cleanup attribute would do the same, but would make every target load libgcc_s. */
static NOINLINE struct result call_that_may_throw(PARAMETERS, entry_function *real)
{
    __asm__ volatile(".cfi_personality 0x1b, leave_by_exception"); /* 32 bits, relative */
    struct result result = real(ARGUMENTS);

    __asm__ volatile("" : "+r"(result.first)); /* no tail call */
    return result;
}

/*
 * Brings the thread up to date, and looks at the modules if the loader is the caller. False if the
 * call must go straight to the real function.
 */
INLINE bool catch_up_for(struct shape shape, uintptr_t returns_to)
{
    current_session();
    return shape.role == SITE_FREE || !is_in_loader(returns_to) || note_loader_call();
}

INLINE struct result watch_outermost(const struct hook *hook, struct shape shape,
                                     struct origin origin, PARAMETERS)
{
    struct session *session = thread.session;
    uintptr_t pointer = argument(shape.pointer, ARGUMENTS);
    uintptr_t old = resizes(shape) && session && may_be_recorded(pointer) ? pointer : 0;

    if (old) {
        send_release(session, RECORD_RESIZE, old);
        thread.resizing = old;
    }

    /* Inner calls may take their sizes off it. */
    uint64_t left = thread.left, seen = thread.seen;

    thread.call_returns_to = origin.frame->return_address;
    thread.call_frame = origin.frame;
    signal_fence();

    struct result result =
        shape.throws ? call_that_may_throw(ARGUMENTS, hook->real) : hook->real(ARGUMENTS);

    thread.call_frame = NULL;
    if (likely(thread.seen == seen))
        thread.left = left;
    conclude(origin, effect_of(shape, result.first, ARGUMENTS), old);
    return result;
}

/* Afterwards the interrupted call is the pending one again. */
static NOINLINE struct result watch_in_handler(PARAMETERS, const struct hook *hook,
                                               struct shape shape, struct origin origin)
{
    const struct frame_record *interrupted = thread.call_frame;
    struct result result = watch_outermost(hook, shape, origin, ARGUMENTS);

    thread.call_returns_to = interrupted->return_address;
    signal_fence();
    thread.call_frame = interrupted;
    return result;
}

/* Only after catch_up_for(), or where that would do nothing. */
INLINE struct result watch(const struct hook *hook, struct shape shape, struct origin origin,
                           PARAMETERS)
{
    struct session *session = thread.session;
    uintptr_t pointer = argument(shape.pointer, ARGUMENTS);

    if (shape.role == SITE_FREE) {
        if (session && may_be_recorded(pointer))
            send_release(session, RECORD_FREE, pointer);
        return hook->real(ARGUMENTS);
    }
    if (unlikely(thread.wanted == WANT_NOTHING))
        return hook->real(ARGUMENTS);
    if (!is_below_pending_call(origin.frame))
        return watch_outermost(hook, shape, origin, ARGUMENTS);
    if (!is_from_signal_handler(origin))
        return hook->real(ARGUMENTS);

    struct result result = watch_in_handler(ARGUMENTS, hook, shape, origin);

    __asm__ volatile(""); /* no tail call, since the frame is needed */
    return result;
}

typedef struct result short_entry(uintptr_t a, uintptr_t b, uintptr_t c);

INLINE short_entry *short_real(enum exported_entry entry)
{
    return (short_entry *)(void *)exported_hooks[entry].real;
}

/* Each call in it is a jump, so a wrapper needs no frame, and its caller is theirs too. */
INLINE struct result dispatch(enum exported_entry exported, enum entry entry, short_entry *watching,
                              short_entry *catching_up, uintptr_t a, uintptr_t b, uintptr_t c)
{
    bool tells_of_loading = entry == ENTRY_malloc || entry == ENTRY_calloc;
    uintptr_t returns_to = (uintptr_t)__builtin_return_address(0);

    if (unlikely((tells_of_loading && is_in_loader(returns_to)) || !is_up_to_date()))
        return catching_up(a, b, c);
    if (likely(passes(&exported_hooks[exported], entry_shapes[entry], a, b, c, 0, 0, 0)))
        return short_real(exported)(a, b, c);
    if (unlikely(is_inherited(thread.session) ||
                 (!tells_of_loading && entry != ENTRY_free && is_in_loader(returns_to))))
        return catching_up(a, b, c);
    if (entry == ENTRY_free)
        return send_free_in_line(a) ? short_real(exported)(a, 0, 0) : watching(a, 0, 0);
    return watching(a, b, c);
}

#define ROW(name)                                                                                  \
    static NOINLINE struct result watch_##name(uintptr_t a, uintptr_t b, uintptr_t c)              \
    {                                                                                              \
        struct origin origin = ORIGIN_OF(__builtin_frame_address(0));                              \
                                                                                                   \
        return watch(&exported_hooks[EXPORTED_##name], entry_shapes[ENTRY_##name], origin, a, b,   \
                     c, 0, 0, 0);                                                                  \
    }                                                                                              \
                                                                                                   \
    static NOINLINE struct result catch_up_##name(uintptr_t a, uintptr_t b, uintptr_t c)           \
    {                                                                                              \
        if (catch_up_for(entry_shapes[ENTRY_##name], (uintptr_t)__builtin_return_address(0)))      \
            return watch_##name(a, b, c);                                                          \
        return short_real(EXPORTED_##name)(a, b, c);                                               \
    }                                                                                              \
                                                                                                   \
    EXPORT struct result wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c) __asm__(#name);        \
    struct result wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c)                               \
    {                                                                                              \
        return dispatch(EXPORTED_##name, ENTRY_##name, watch_##name, catch_up_##name, a, b, c);    \
    }
EXPORTED_ENTRY_POINTS(ROW)
#undef ROW

static NOINLINE struct result watch_spare(PARAMETERS, const struct hook *hook, const void *frame)
{
    struct origin origin = ORIGIN_OF(frame);

    if ((is_up_to_date() && passes(hook, hook->shape, ARGUMENTS)) ||
        !catch_up_for(hook->shape, origin.frame->return_address))
        return hook->real(ARGUMENTS);
    return watch(hook, hook->shape, origin, ARGUMENTS);
}

/* clang-format off */
#define SIXTEEN(EACH, high) \
    EACH(high##0) EACH(high##1) EACH(high##2) EACH(high##3) EACH(high##4) EACH(high##5) \
    EACH(high##6) EACH(high##7) EACH(high##8) EACH(high##9) EACH(high##a) EACH(high##b) \
    EACH(high##c) EACH(high##d) EACH(high##e) EACH(high##f)
#define SPARE_INDEXES(EACH) \
    SIXTEEN(EACH, 0x0) SIXTEEN(EACH, 0x1) SIXTEEN(EACH, 0x2) SIXTEEN(EACH, 0x3) \
    SIXTEEN(EACH, 0x4) SIXTEEN(EACH, 0x5) SIXTEEN(EACH, 0x6) SIXTEEN(EACH, 0x7) \
    SIXTEEN(EACH, 0x8) SIXTEEN(EACH, 0x9) SIXTEEN(EACH, 0xa) SIXTEEN(EACH, 0xb) \
    SIXTEEN(EACH, 0xc) SIXTEEN(EACH, 0xd) SIXTEEN(EACH, 0xe) SIXTEEN(EACH, 0xf)
/* clang-format on */

#define WRAPPER(index)                                                                             \
    static struct result spare_##index(PARAMETERS)                                                 \
    {                                                                                              \
        struct result result =                                                                     \
            watch_spare(ARGUMENTS, &spare_hooks[index], __builtin_frame_address(0));               \
                                                                                                   \
        __asm__ volatile(""); /* no tail call, since the frame is needed */                        \
        return result;                                                                             \
    }
SPARE_INDEXES(WRAPPER)

/* A table of pointers would cost every process that many relocations. */
entry_function *spare_wrapper(size_t index)
{
#define CASE(index)                                                                                \
    case index:                                                                                    \
        return spare_##index;

    switch (index) {
        SPARE_INDEXES(CASE)
    default:
        return NULL;
    }
}
