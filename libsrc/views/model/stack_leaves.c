/* The frames that --types and --sizes put on top of a merged stack. */
#include "views/model/stack_parts.h"

#include <inttypes.h>
#include <sys/param.h>

#include "views/model/names.h"
#include "views/model/numbers.h"

/* A sample, with what it is grouped by: its type under --types, and its sizes under --sizes. */
struct piece {
    const struct profile_sample *sample;
    const char *type;
    struct size_range sizes;
    uint32_t stack;
};

static int compare_types(const struct piece *a, const struct piece *b)
{
    return COMPARE(a->stack, b->stack) ?: a->type == b->type ? 0 : strcmp(a->type, b->type);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return compare_types(a, b) ?: COMPARE(a->sizes.min, b->sizes.min) ?: COMPARE(a->sizes.max, b->sizes.max);
}

static struct piece piece_of(struct stack_set *set, const struct profile_sample *sample)
{
    const struct selection *selection = set->selection;
    struct piece piece = {.sample = sample, .type = "", .stack = set->stack_of[sample->stack]};

    if (selection->options->types) {
        struct profile_type type = sample_type(selection->profile, sample);
        AUTO_FREE char *label = type.name ? type_label(selection->profile, &type) : NULL;

        piece.type = pool_text(&set->names, pool_add_text(&set->names, label ? label : "unknown"));
    }
    if (selection->options->sizes) {
        struct metrics metrics = selection_metrics(selection, sample);
        enum metric metric =
            set->flags & STACKS_ANY_METRIC ? METRIC_ALLOC : selection->options->metric;

        piece.sizes = sample_sizes(selection->profile, sample, metric_amount(metric, &metrics));
    }
    return piece;
}

/* At the root of an inverted tree, a count would keep equal leaves from merging. */
static uint32_t leaf(struct stack_set *set, enum frame_role role, int64_t count, const char *what)
{
    bool bare = set->flags & STACKS_INVERTED || set->selection->profile->lacks & LACKS_COUNTS;
    AUTO_FREE char *name =
        bare ? xasprintf("[%s]", what) : xasprintf("[%" PRId64 " x %s]", count, what);

    return stack_set_frame(set, role, name, "", "");
}

/* The leaf for the type of `first`, and of the pieces after it that have its stack and type. */
static uint32_t type_leaf(struct stack_set *set, const struct piece *first, const struct piece *end)
{
    const struct selection *selection = set->selection;
    int64_t objects = 0;

    for (const struct piece *piece = first; piece < end && !compare_types(first, piece); piece++) {
        struct metrics metrics = selection_metrics(selection, piece->sample);

        objects +=
            sample_objects(selection->profile, piece->sample, &metrics, selection->options->metric)
                .count;
    }
    return leaf(set, FRAME_TYPE, objects, first->type);
}

static void split_stacks(struct stack_set *set, const struct merged_stack *whole,
                         const struct piece *first, const struct piece *end)
{
    const struct view_options *options = set->selection->options;
    uint32_t type = 0;

    for (const struct piece *piece = first, *next; piece < end; piece = next) {
        struct merged_stack stack = whole[piece->stack];

        for (next = piece; next < end && compare_pieces(piece, next) == 0; next++) {
            struct metrics metrics = selection_metrics(set->selection, next->sample);

            metrics_add(&stack.metrics, &metrics);
        }
        if (options->types && (piece == first || compare_types(piece - 1, piece) != 0))
            type = type_leaf(set, piece, end);
        if (options->types)
            stack.leaves[stack.depth++ - stack.call_count] = type;
        if (options->sizes)
            stack.leaves[stack.depth++ - stack.call_count] =
                leaf(set, FRAME_SIZE, metric_amount(options->metric, &stack.metrics).count,
                     format_size_range(piece->sizes.min, piece->sizes.max).text);
        vec_push(&set->stacks, stack);
    }
}

static int compare_stacks(const void *left, const void *right, void *set)
{
    const struct merged_stack *a = left, *b = right;

    for (uint32_t level = 0; level < MIN(a->depth, b->depth); level++)
        if (stack_frame(set, a, level) != stack_frame(set, b, level))
            return COMPARE(stack_frame(set, a, level), stack_frame(set, b, level));
    return COMPARE(a->depth, b->depth);
}

void stack_set_add_leaves(struct stack_set *set)
{
    AUTO_VEC VEC(struct piece) pieces = {0};

    vec_each (sample, &set->selection->profile->samples)
        if (stack_set_wants(set, sample))
            vec_push(&pieces, piece_of(set, sample));
    if (!pieces.count)
        return;
    vec_sort(&pieces, compare_pieces);
    AUTO_FREE struct merged_stack *whole = TAKE(set->stacks.items);

    vec_deinit(&set->stacks);
    split_stacks(set, whole, pieces.items, pieces.items + pieces.count);
    if (set->flags & STACKS_INVERTED)
        qsort_r(set->stacks.items, set->stacks.count, sizeof(*whole), compare_stacks, set);
}
