#include "views/web/page_stacks.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/call_tree.h"
#include "views/names.h"
#include "views/numbers.h"
#include "views/web/markup.h"

/* The page walks every frame of every sample; a byte of the budget pays for so many steps. */
#define STEPS_PER_BYTE 1.5

/* A sample of one of the set's stacks. */
struct piece {
    uint32_t stack;
    uint32_t size, type; /* in `labels` */
    struct metrics metrics;
};

struct pieces {
    VEC(struct piece) list;
};

struct source {
    struct stack_set *set;
    struct call_tree *tree;
    bool split_lines;
    struct pool labels;
    uint32_t other_sizes, other_types;
    struct pieces pieces;       /* by stack */
    uint32_t *first_piece;      /* for each stack, and one past the last */
    double scale[METRIC_COUNT]; /* 1 over the sum of the metric without signs */
    double *importance_before;  /* for each stack, and one past the last */
};

/* One try at printing the source. */
struct attempt {
    const struct source *source;
    double least; /* what is less important is folded */
    FILE *out;
    struct pool texts;
    struct map frame_ids;
    VEC(uint32_t) frames; /* the set's, in the order of first use; FOLDED among them */
    VEC(uint32_t) path;   /* of the stack printed last */
    size_t bytes, steps;  /* roughly, so far */
};

#define FOLDED UINT32_MAX

/* The sum of its shares of the metrics, so that what matters in any of them stays. */
static double importance(const struct source *source, const struct metrics *metrics)
{
    double sum = 0;

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        sum += fabs((double)metric_value(metric, metrics)) * source->scale[metric];
    return sum;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;

    return COMPARE(a->stack, b->stack) ?: COMPARE(a->size, b->size) ?: COMPARE(a->type, b->type);
}

/* Adds up the pieces that are alike, and drops those that come to nothing. */
static void merge_pieces(struct pieces *pieces)
{
    struct piece *items = pieces->list.items;
    size_t kept = 0;

    vec_sort(&pieces->list, compare_pieces);
    for (size_t i = 0; i < pieces->list.count;) {
        struct piece sum = items[i];

        while (++i < pieces->list.count && compare_pieces(&sum, &items[i]) == 0)
            metrics_add(&sum.metrics, &items[i].metrics);
        if (!metrics_are_zero(&sum.metrics))
            items[kept++] = sum;
    }
    pieces->list.count = kept;
}

static uint32_t add_label(struct source *source, const char *text)
{
    AUTO_FREE char *safe = text_safe(text), *label = xasprintf("[%s]", safe);

    return pool_add_text(&source->labels, label);
}

static void list_pieces(struct source *source)
{
    const struct selection *selection = source->set->selection;
    const struct profile *profile = selection->profile;

    vec_each (sample, &profile->samples) {
        uint32_t stack = source->set->stack_of[sample->stack];

        if (stack == NO_STACK)
            continue;
        struct profile_type type = sample_type(profile, sample);
        AUTO_FREE char *name = type.name ? type_label(profile, &type) : NULL;
        struct number_text size = format_size_range(sample->min_size, sample->max_size);

        vec_push(&source->pieces.list,
                 {stack, add_label(source, sample->max_size < INT64_MAX ? size.text : "any size"),
                  add_label(source, name ?: "unknown type"), selection_metrics(selection, sample)});
    }
    merge_pieces(&source->pieces);
}

static void weigh_pieces(struct source *source)
{
    size_t count = source->set->stacks.count;

    vec_each (piece, &source->pieces.list)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            source->scale[metric] += fabs((double)metric_value(metric, &piece->metrics));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        source->scale[metric] = 1 / MAX(source->scale[metric], 1);

    source->first_piece = xcalloc(count + 1, sizeof(*source->first_piece));
    source->importance_before = xcalloc(count + 1, sizeof(*source->importance_before));
    vec_each (piece, &source->pieces.list) {
        source->first_piece[piece->stack + 1]++;
        source->importance_before[piece->stack + 1] += importance(source, &piece->metrics);
    }
    for (size_t i = 0; i < count; i++) {
        source->first_piece[i + 1] += source->first_piece[i];
        source->importance_before[i + 1] += source->importance_before[i];
    }
}

static void source_init(struct source *source, const struct selection *selection, unsigned flags,
                        bool split_lines)
{
    *source = (struct source){.set = stack_set_create(selection, flags | STACKS_ANY_METRIC),
                              .split_lines = split_lines};
    source->tree = call_tree_create(source->set);
    source->other_sizes = add_label(source, "other sizes");
    source->other_types = add_label(source, "other types");
    list_pieces(source);
    weigh_pieces(source);
}

static void source_deinit(struct source *source)
{
    call_tree_destroy(source->tree);
    stack_set_destroy(source->set);
    pool_deinit(&source->labels);
    vec_deinit(&source->pieces.list);
    free(source->first_piece);
    free(source->importance_before);
}

static void put(struct attempt *attempt, int64_t number)
{
    attempt->bytes += fprintf(attempt->out, attempt->bytes ? ",%" PRId64 : "%" PRId64, number);
}

static uint32_t text_number(struct attempt *attempt, const char *text, size_t length)
{
    return pool_add(&attempt->texts, text, length, NULL);
}

static void put_text(struct attempt *attempt, const char *text)
{
    put(attempt, text_number(attempt, text, strlen(text)));
}

static void put_frame(struct attempt *attempt, uint32_t frame)
{
    bool added;
    uint64_t *id = map_insert(&attempt->frame_ids, frame, &added);

    if (added) {
        *id = attempt->frames.count;
        vec_push(&attempt->frames, frame);
    }
    put(attempt, *id);
    vec_push(&attempt->path, frame);
}

static void gather(const struct source *source, struct pieces *pieces, uint32_t first,
                   uint32_t count)
{
    for (uint32_t i = source->first_piece[first]; i < source->first_piece[first + count]; i++) {
        vec_push(&pieces->list, source->pieces.list.items[i]);
        vec_last(&pieces->list)->stack = 0;
    }
}

static void fold_pieces(const struct attempt *attempt, struct pieces *pieces)
{
    const struct source *source = attempt->source;

    merge_pieces(pieces);
    if (pieces->list.count < 2)
        return;
    vec_each (piece, &pieces->list) {
        if (importance(source, &piece->metrics) < attempt->least) {
            piece->size = source->other_sizes;
            piece->type = source->other_types;
        }
    }
    merge_pieces(pieces);
}

/*
 * A stack is: how many frames it shares with the one before, how many more follow, those frames,
 * how many pieces follow, and for each its size, its type and every metric. Empties `pieces`.
 */
static void put_stack(struct attempt *attempt, const struct tree_node *node, bool is_folded,
                      struct pieces *pieces)
{
    const struct source *source = attempt->source;
    uint32_t shared = 0;

    fold_pieces(attempt, pieces);
    if (!pieces->list.count)
        return;
    const struct merged_stack *stack = &source->set->stacks.items[node->first];

    while (shared < MIN(node->depth, attempt->path.count) &&
           attempt->path.items[shared] == stack_frame(source->set, stack, shared))
        shared++;
    put(attempt, attempt->path.count = shared);
    put(attempt, node->depth - shared + is_folded);
    for (uint32_t level = shared; level < node->depth; level++)
        put_frame(attempt, stack_frame(source->set, stack, level));
    if (is_folded)
        put_frame(attempt, FOLDED);
    put(attempt, pieces->list.count);
    vec_each (piece, &pieces->list) {
        put_text(attempt, pool_text(&source->labels, piece->size));
        put_text(attempt, pool_text(&source->labels, piece->type));
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            put(attempt, metric_value(metric, &piece->metrics));
    }
    attempt->steps += pieces->list.count * node->depth;
    pieces->list.count = 0;
}

/* Prints what ends at the node and what is folded into it. The other children go to `later`. */
static void put_node(struct attempt *attempt, struct tree_node node, struct tree_nodes *later)
{
    const struct source *source = attempt->source;
    const struct merged_stack *stacks = source->set->stacks.items;
    AUTO_VEC struct pieces pieces = {0};

    if (node.count == 1)
        node.depth = stacks[node.first].depth;
    if (node.count && stacks[node.first].depth == node.depth) {
        gather(source, &pieces, node.first, 1);
        put_stack(attempt, &node, false, &pieces);
        if (node.count == 1)
            return;
    }
    AUTO_VEC struct tree_nodes children = call_tree_children(source->tree, &node);

    vec_each (child, &children.nodes) {
        const double *before = source->importance_before + child->first;

        if (before[child->count] - before[0] >= attempt->least)
            vec_push(&later->nodes, *child);
        else
            gather(source, &pieces, child->first, child->count);
    }
    put_stack(attempt, &node, true, &pieces);
}

/* A frame is: its name, its module, its role, its file and its line. */
static void put_frames(struct attempt *attempt)
{
    static const struct view_frame folded = {"[folded]", sizeof("[folded]") - 1, "", FRAME_GAP, 0};
    const struct source *source = attempt->source;

    attempt->bytes = 0;
    vec_each (id, &attempt->frames) {
        const struct view_frame *frame = *id == FOLDED ? &folded : &source->set->frames.items[*id];
        const char *place = frame->name + frame->function_length, *colon = strrchr(place, ':');

        put(attempt,
            text_number(attempt, frame->name,
                        source->split_lines ? strlen(frame->name) : frame->function_length));
        put_text(attempt, frame->module);
        put(attempt, frame->role);
        put(attempt, colon ? text_number(attempt, place + 1, colon - place - 1) : 0);
        put(attempt, colon ? strtol(colon + 1, NULL, 10) : 0);
    }
}

static bool put_all(struct attempt *attempt, size_t budget)
{
    AUTO_VEC struct tree_nodes later = {0};

    text_number(attempt, "", 0);
    fputs("{\"stacks\":[", attempt->out);
    vec_push(&later.nodes, call_tree_root(attempt->source->tree));
    while (later.nodes.count) {
        put_node(attempt, later.nodes.items[--later.nodes.count], &later);
        if (attempt->bytes > budget || attempt->steps > budget * STEPS_PER_BYTE)
            return false;
    }
    fputs("],\n\"frames\":[", attempt->out);
    put_frames(attempt);
    fputs("],\n\"texts\":[", attempt->out);
    for (uint32_t id = 0; id < pool_count(&attempt->texts); id++) {
        fputs(id ? "," : "", attempt->out);
        markup_print_json(attempt->out, pool_text(&attempt->texts, id));
    }
    fprintf(attempt->out, "],\n\"foldedBelow\":%g}", attempt->least);
    return (size_t)ftell(attempt->out) <= budget;
}

/* NULL if it does not fit. The caller frees it. */
static char *try_folding(const struct source *source, double least, size_t budget)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct attempt attempt = {source, least, .out = open_memstream(&text, &size)};
    bool fits = attempt.out && put_all(&attempt, budget);

    fclose_pointer(&attempt.out);
    pool_deinit(&attempt.texts);
    map_deinit(&attempt.frame_ids);
    vec_deinit(&attempt.frames);
    vec_deinit(&attempt.path);
    return fits ? TAKE(text) : NULL;
}

/* Bisects for the least power of two that fits. Above METRIC_COUNT, all is folded into one stack.
 */
static void print_folded(FILE *out, const struct source *source, size_t budget)
{
    AUTO_FREE char *best = NULL;

    for (int low = -22, high = METRIC_COUNT; low < high;) {
        int power = low + (high - low) / 2;
        char *text = try_folding(source, ldexp(1, power), budget);

        if (text) {
            free(best);
            best = text;
            high = power;
        } else {
            low = power + 1;
        }
    }
    fputs(best ?: "null", out);
}

void page_print_stacks(FILE *out, const struct selection *selection, bool split_lines,
                       size_t budget)
{
    CLEANUP(source_deinit) struct source source;

    source_init(&source, selection, 0, split_lines);
    AUTO_FREE char *whole = try_folding(&source, 0, budget);

    fputs("\"down\":", out);
    if (whole) {
        fprintf(out, "%s,\n\"up\":null", whole);
        return;
    }
    /* Folding loses the far end of a stack, so each direction is folded for itself. */
    print_folded(out, &source, budget / 2);
    source_deinit(&source);
    source_init(&source, selection, STACKS_INVERTED, split_lines);
    fputs(",\n\"up\":", out);
    print_folded(out, &source, budget / 2);
}
