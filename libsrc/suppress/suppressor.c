/*
 * Both tools put an allocator of their own in the program's place, and their stacks begin with the
 * function of it that was called. Ours begin with the caller, so that frame is made up here.
 */
#include "suppress/suppressor.h"

#include "base/map.h"
#include "profile/location.h"
#include "suppress/patterns.h"

static const struct allocator_function {
    const char *symbol;
    const char *inner; /* valgrind's version may hand the call on to this one */
} allocator_functions[] = {
    {"malloc", NULL},
    {"calloc", NULL},
    {"realloc", "malloc"},
    {"reallocarray", "realloc"},
    {"memalign", NULL},
    {"posix_memalign", "memalign"},
    {"aligned_alloc", "memalign"},
    {"valloc", "memalign"},
    {"pvalloc", NULL},
    {"mmap", NULL},
    {"_Znwm", NULL},
    {"_Znam", NULL},
    {"_ZnwmRKSt9nothrow_t", NULL},
    {"_ZnamRKSt9nothrow_t", NULL},
    {"_ZnwmSt11align_val_t", NULL},
    {"_ZnamSt11align_val_t", NULL},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", NULL},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", NULL},
};

enum {
    ALLOCATOR_FUNCTIONS = ARRAY_SIZE(allocator_functions),
    ALLOCATOR_FRAMES = 3, /* the longest chain of `inner` */
};

/* What matches one frame. A frame stands in many stacks, and matching is slow. */
struct verdict {
    bool lsan;
    VEC(uint32_t) frame_patterns;
};

struct suppressor {
    const struct suppressions *list;
    const struct profile *profile;
    VEC(struct verdict) verdicts; /* the first ones are for allocator_functions */
    struct map by_location;       /* to the verdict of its first frame; the others follow */

    /* Of the stack at hand. */
    VEC(uint32_t) frames;  /* into `verdicts`, after ALLOCATOR_FRAMES spare places */
    uint32_t serial, *met; /* for each frame pattern, the serial of the last stack that it met */
};

static void add_verdict(struct suppressor *suppressor, const struct frame_names *frame)
{
    const struct suppressions *list = suppressor->list;
    struct verdict verdict = {0};

    vec_each (pattern, &list->lsan_patterns)
        verdict.lsan = verdict.lsan || lsan_pattern_matches(*pattern, frame);
    vec_each (pattern, &list->frame_patterns)
        if (valgrind_pattern_matches(pattern, frame))
            vec_push(&verdict.frame_patterns, pattern - list->frame_patterns.items);
    vec_push(&suppressor->verdicts, verdict);
}

static void add_allocator_verdict(struct suppressor *suppressor, const char *symbol)
{
    const struct suppressions *list = suppressor->list;
    AUTO_FRAME_NAMES struct frame_names frame = frame_names_of_symbol(symbol);
    AUTO_FREE char *gcc_name = xasprintf("__interceptor_%s", symbol);

    add_verdict(suppressor, &frame);
    struct verdict *verdict = vec_last(&suppressor->verdicts);

    /* Each tool has names of its own for the function, and for the place where it lies. */
    vec_each (pattern, &list->lsan_patterns)
        verdict->lsan |= *symbol != '_' && strcmp(*pattern, gcc_name) == 0;
    vec_each (pattern, &list->frame_patterns)
        if (strstr(pattern->glob, "vgpreload") || strstr(pattern->glob, "vg_replace_malloc"))
            vec_push(&verdict->frame_patterns, pattern - list->frame_patterns.items);
}

struct suppressor *suppressor_create(const struct suppressions *list, const struct profile *profile)
{
    struct suppressor *suppressor = xcalloc(1, sizeof(*suppressor));

    suppressor->list = list;
    suppressor->profile = profile;
    suppressor->met = xcalloc(list->frame_patterns.count + 1, sizeof(*suppressor->met));
    for (size_t i = 0; i < ALLOCATOR_FUNCTIONS; i++)
        add_allocator_verdict(suppressor, allocator_functions[i].symbol);
    return suppressor;
}

void suppressor_destroy(struct suppressor *suppressor)
{
    if (!suppressor)
        return;
    vec_each (verdict, &suppressor->verdicts)
        vec_deinit(&verdict->frame_patterns);
    vec_deinit(&suppressor->verdicts);
    map_deinit(&suppressor->by_location);
    vec_deinit(&suppressor->frames);
    free(suppressor->met);
    free(suppressor);
}

/* Gives whether a pattern of LeakSanitizer's matches one of them. */
static bool push_frames(struct suppressor *suppressor, const struct profile_location *location)
{
    bool added, lsan = false;
    uint64_t *first = map_insert(&suppressor->by_location, (uintptr_t)location, &added);

    if (added)
        *first = suppressor->verdicts.count;
    for (uint32_t i = 0; i < location_frame_count(location); i++) {
        if (added) {
            AUTO_FRAME_NAMES struct frame_names frame =
                frame_names_of(suppressor->profile, location, i);

            add_verdict(suppressor, &frame);
        }
        vec_push(&suppressor->frames, *first + i);
        lsan |= suppressor->verdicts.items[*first + i].lsan;
    }
    return lsan;
}

/* An index into allocator_functions, or -1. */
static int allocator_function_named(const char *symbol)
{
    static const char glibc_prefix[] = "__libc_";

    if (strncmp(symbol, glibc_prefix, strlen(glibc_prefix)) == 0)
        symbol += strlen(glibc_prefix);
    for (int i = 0; i < ALLOCATOR_FUNCTIONS; i++)
        if (strcmp(symbol, allocator_functions[i].symbol) == 0)
            return i;
    return -1;
}

static struct verdict *verdict_at(const struct suppressor *suppressor, size_t frame)
{
    return &suppressor->verdicts.items[suppressor->frames.items[frame]];
}

static bool verdict_has(const struct verdict *verdict, uint32_t frame_pattern)
{
    vec_each (matching, &verdict->frame_patterns)
        if (*matching == frame_pattern)
            return true;
    return false;
}

/*
 * Two kinds of frame are valgrind's alone: that of its wrapper round setenv, and the junk that it
 * finds beyond the root of a constructor's stack.
 */
static bool may_be_absent(const struct frame_pattern *pattern, bool is_past_root)
{
    if (pattern->type == PATTERN_OBJECT)
        return is_past_root && strcmp(pattern->glob, "*") == 0;
    return pattern->is_wrapper;
}

/* As a glob with an open end: on a mismatch, the latest ... takes one more frame. */
static bool entry_matches(const struct suppressor *suppressor, struct valgrind_entry entry,
                          size_t frame)
{
    const struct frame_pattern *patterns = suppressor->list->frame_patterns.items;
    uint32_t pattern = entry.first, retry_pattern = 0;
    size_t retry_frame = 0;

    while (pattern < entry.first + entry.count) {
        const struct frame_pattern *wanted = &patterns[pattern];
        bool is_past_root = frame == suppressor->frames.count;

        if (wanted->type == PATTERN_ANY_FRAMES) {
            retry_pattern = ++pattern;
            retry_frame = frame;
        } else if (!is_past_root && verdict_has(verdict_at(suppressor, frame), pattern)) {
            pattern++;
            frame++;
        } else if (may_be_absent(wanted, is_past_root)) {
            pattern++;
        } else if (retry_pattern && !is_past_root) {
            pattern = retry_pattern;
            frame = ++retry_frame;
        } else {
            return false;
        }
    }
    return true;
}

/*
 * Puts the allocator's function in front of `frame`, and tries the entry. Where one function hands
 * the call on to another, valgrind shows either or both, depending on its version.
 */
static bool matches_after(struct suppressor *suppressor, struct valgrind_entry entry, int function,
                          size_t frame)
{
    const char *inner = allocator_functions[function].inner;

    suppressor->frames.items[frame - 1] = function;
    if (entry_matches(suppressor, entry, frame - 1))
        return true;
    return inner && (matches_after(suppressor, entry, allocator_function_named(inner), frame - 1) ||
                     matches_after(suppressor, entry, allocator_function_named(inner), frame));
}

/* Whether any of the entry's patterns matches a frame of the program's. Few do. */
static bool meets_stack(const struct suppressor *suppressor, struct valgrind_entry entry)
{
    for (uint32_t i = 0; i < entry.count; i++)
        if (suppressor->met[entry.first + i] == suppressor->serial)
            return true;
    return false;
}

static bool entry_takes(struct suppressor *suppressor, struct valgrind_entry entry, int called,
                        bool is_new)
{
    if (called >= 0)
        return matches_after(suppressor, entry, called, ALLOCATOR_FRAMES);
    /* Not knowing the allocator's function, we trust an entry that names its callers. */
    if (!meets_stack(suppressor, entry))
        return false;
    for (int guess = 0; guess < ALLOCATOR_FUNCTIONS; guess++)
        if ((*allocator_functions[guess].symbol == '_') == is_new &&
            matches_after(suppressor, entry, guess, ALLOCATOR_FRAMES))
            return true;
    return false;
}

static unsigned valgrind_takes(struct suppressor *suppressor, int called, bool is_new)
{
    unsigned kinds = 0;

    suppressor->serial++;
    for (size_t i = ALLOCATOR_FRAMES; i < suppressor->frames.count; i++)
        vec_each (pattern, &verdict_at(suppressor, i)->frame_patterns)
            suppressor->met[*pattern] = suppressor->serial;
    vec_each (entry, &suppressor->list->entries)
        if (entry->kinds & ~kinds && entry_takes(suppressor, *entry, called, is_new))
            kinds |= entry->kinds;
    return kinds;
}

/* All that is known of a call that came through operator new is that function's own frame. */
static bool lsan_takes_new(const struct suppressor *suppressor,
                           const struct profile_location *operator_new)
{
    AUTO_FRAME_NAMES struct frame_names frame =
        frame_names_of(suppressor->profile, operator_new, location_frame_count(operator_new) - 1);

    /* LeakSanitizer has its own, so leak:libstdc++ does not take every `new`. */
    frame.module = frame.file = "";
    vec_each (pattern, &suppressor->list->lsan_patterns)
        if (lsan_pattern_matches(*pattern, &frame))
            return true;
    return false;
}

/* The entries that valgrind writes lack the frames that left by a tail call. False if none did. */
static bool drop_tail_calls(struct suppressor *suppressor, const struct profile_stack *stack,
                            uint32_t site)
{
    size_t from = ALLOCATOR_FRAMES, to = ALLOCATOR_FRAMES;

    for (uint32_t level = site; level < stack->depth; level++) {
        const struct profile_location *location =
            profile_stack_location(suppressor->profile, stack, level);

        for (uint32_t i = 0; i < location_frame_count(location); i++, from++)
            if (!location_is_tail_call(location))
                suppressor->frames.items[to++] = suppressor->frames.items[from];
    }
    suppressor->frames.count = to;
    return to < from;
}

unsigned suppressor_takes(struct suppressor *suppressor, const struct profile_stack *stack,
                          uint32_t site)
{
    const struct profile *profile = suppressor->profile;
    text_id callee = site < stack->depth ? profile_stack_location(profile, stack, site)->callee : 0;
    int called =
        allocator_function_named(stack->kind == KIND_MMAP ? "mmap" : profile_text(profile, callee));
    bool is_new = site > stack->allocator_depth;

    suppressor->frames.count = 0;
    vec_grow(&suppressor->frames, ALLOCATOR_FRAMES);
    for (uint32_t level = site; level < stack->depth; level++)
        if (push_frames(suppressor, profile_stack_location(profile, stack, level)))
            return LEAK_ANY_KIND | LEAK_FOLLOWERS;
    if (called >= 0 ? suppressor->verdicts.items[called].lsan
                    : is_new && lsan_takes_new(suppressor,
                                               profile_stack_location(profile, stack, site - 1)))
        return LEAK_ANY_KIND | LEAK_FOLLOWERS;
    unsigned kinds = valgrind_takes(suppressor, called, is_new);

    return drop_tail_calls(suppressor, stack, site)
               ? kinds | valgrind_takes(suppressor, called, is_new)
               : kinds;
}
