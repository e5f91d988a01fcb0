#include "views/web/html_stacks.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "views/text/escape.h"
#include "views/web/html_source.h"

/* The page walks every frame of every sample; a byte of the budget pays for so many steps. */
#define STEPS_PER_BYTE 1.5

/* The stacks are printed again with more folding until they fit. This is common to all attempts. */
struct job {
    bool split_lines;
    size_t budget;
    /* Once the stacks have no lines: a set that has them, and the total of each of its frames. */
    const struct stack_set *lines;
    const struct metrics *line_totals;
};

/* One try at printing the source. */
struct attempt {
    const struct job *job;
    const struct html_source *source;
    double least; /* what is less important is folded */
    FILE *out;
    struct pool texts;
    struct map frame_ids;
    VEC(uint32_t) frames; /* the set's, in the order of first use; FOLDED among them */
    VEC(uint32_t) path;   /* of the stack printed last */
    size_t bytes, steps;  /* roughly, so far */
};

#define FOLDED UINT32_MAX

/* Each try prints millions of numbers, and fprintf() would take most of its time. */
static void put(struct attempt *attempt, int64_t number)
{
    char text[24], *end = text + sizeof(text), *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    if (attempt->bytes)
        *--at = ',';
    for (attempt->bytes += end - at; at < end; at++)
        putc_unlocked(*at, attempt->out);
}

static uint32_t text_number(struct attempt *attempt, const char *text, size_t length)
{
    return pool_add(&attempt->texts, text, length, NULL);
}

static void put_text(struct attempt *attempt, const char *text)
{
    put(attempt, text_number(attempt, text, strlen(text)));
}

static void put_metrics(struct attempt *attempt, const struct metrics *metrics)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        put(attempt, metric_value(metric, metrics));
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

static void gather(const struct html_source *source, struct pieces *pieces, uint32_t first,
                   uint32_t count)
{
    for (uint32_t i = source->first_piece[first]; i < source->first_piece[first + count]; i++)
        pieces_add(pieces, &source->pieces[i]);
}

static void fold_pieces(const struct attempt *attempt, struct pieces *pieces)
{
    const struct html_source *source = attempt->source;
    struct pieces folded = {0};

    if (pieces->list.count < 2)
        return;
    vec_each (piece, &pieces->list) {
        if (html_importance(source, &piece->metrics) < attempt->least) {
            piece->size = source->other_sizes;
            piece->type = source->other_types;
        }
        if (!metrics_are_zero(&piece->metrics))
            pieces_add(&folded, piece);
    }
    pieces_deinit(pieces);
    *pieces = folded;
}

/*
 * A stack is: how many frames it shares with the one before, how many more follow, those frames,
 * how many pieces follow, and for each its size, its type and every metric. Empties `pieces`.
 */
static void put_stack(struct attempt *attempt, const struct tree_node *node, bool is_folded,
                      struct pieces *pieces)
{
    const struct html_source *source = attempt->source;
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
        put_metrics(attempt, &piece->metrics);
    }
    attempt->steps += pieces->list.count * node->depth;
    pieces_deinit(pieces);
}

/* The stacks are sorted, so what the first and the last share is common to all of them. */
static uint32_t shared_depth(const struct stack_set *set, const struct tree_node *node)
{
    const struct merged_stack *first = &set->stacks.items[node->first];
    const struct merged_stack *last = first + node->count - 1;
    uint32_t depth = node->depth;

    while (depth < first->depth && stack_frame(set, first, depth) == stack_frame(set, last, depth))
        depth++;
    return depth;
}

/* Prints what ends at the node and what is folded into it. The other children go to `later`. */
static void put_node(struct attempt *attempt, struct tree_node node, struct tree_nodes *later)
{
    const struct html_source *source = attempt->source;
    const struct merged_stack *stacks = source->set->stacks.items;
    AUTO_PIECES struct pieces pieces = {0};

    /* Not at the root, or a profile's only stack could never be folded. */
    if (node.depth)
        node.depth = shared_depth(source->set, &node);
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

/* Its file and its line; or, in a nameless function, the address of the call and 0. */
static void put_place(struct attempt *attempt, const struct view_frame *frame)
{
    const char *place = frame->name + frame->function_length, *colon = strrchr(place, ':');

    place += *place == ' ';
    put(attempt, text_number(attempt, place, colon ? (size_t)(colon - place) : strlen(place)));
    put(attempt, colon ? strtol(colon + 1, NULL, 10) : 0);
}

/* A line is: its function, its place and every metric. */
static void put_lines(struct attempt *attempt)
{
    const struct job *job = attempt->job;
    uint32_t function;

    attempt->bytes = 0;
    for (size_t i = 0; job->lines && i < job->lines->frames.count; i++) {
        const struct view_frame *frame = &job->lines->frames.items[i];

        if (!frame->name[frame->function_length] ||
            !pool_find(&attempt->texts, frame->name, frame->function_length, &function) ||
            html_importance(attempt->source, &job->line_totals[i]) < attempt->least)
            continue;
        put(attempt, function);
        put_place(attempt, frame);
        put_metrics(attempt, &job->line_totals[i]);
    }
}

/* A frame is: its name, its module, its role, its place and whether --own shows it. */
static void put_frames(struct attempt *attempt)
{
    static const struct view_frame folded = {"[folded]", sizeof("[folded]") - 1, "", FRAME_GAP, 0};
    const struct html_source *source = attempt->source;

    attempt->bytes = 0;
    vec_each (id, &attempt->frames) {
        const struct view_frame *frame = *id == FOLDED ? &folded : &source->set->frames.items[*id];

        put(attempt,
            text_number(attempt, frame->name,
                        attempt->job->split_lines ? strlen(frame->name) : frame->function_length));
        put_text(attempt, frame->module);
        put(attempt, frame->role);
        put_place(attempt, frame);
        put(attempt, map_find(&source->set->own_frames, *id) != NULL);
    }
}

static bool put_all(struct attempt *attempt)
{
    size_t budget = attempt->job->budget;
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
    fputs("],\n\"lines\":[", attempt->out);
    put_lines(attempt);
    fputs("],\n\"texts\":[", attempt->out);
    for (uint32_t id = 0; id < pool_count(&attempt->texts); id++) {
        fputs(id ? "," : "", attempt->out);
        markup_print_json(attempt->out, pool_text(&attempt->texts, id));
    }
    fprintf(attempt->out, "],\n\"foldedBelow\":%g}", attempt->least);
    return (size_t)ftell(attempt->out) <= budget;
}

/* NULL if it does not fit. The caller frees it. */
static char *try_folding(const struct job *job, const struct html_source *source, double least)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct attempt attempt = {job, source, least, .out = open_memstream(&text, &size)};
    bool fits = attempt.out && put_all(&attempt);

    fclose_pointer(&attempt.out);
    pool_deinit(&attempt.texts);
    map_deinit(&attempt.frame_ids);
    vec_deinit(&attempt.frames);
    vec_deinit(&attempt.path);
    return fits ? TAKE(text) : NULL;
}

/* Finds the least threshold, a power of two, that fits. No importance exceeds METRIC_COUNT. */
static void print_folded(FILE *out, const struct job *job, const struct html_source *source)
{
    AUTO_FREE char *best = NULL;

    for (int low = -22, high = METRIC_COUNT; low < high;) {
        int power = low + (high - low) / 2;
        char *text = try_folding(job, source, ldexp(1, power));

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

static bool print_whole(FILE *out, const struct job *job, const struct html_source *source)
{
    AUTO_FREE char *text = try_folding(job, source, 0);

    if (text)
        fprintf(out, "\"down\":%s,\n\"up\":null,\"totals\":null", text);
    return text;
}

/* A frame that a stack has several times counts once. */
static struct metrics *total_by_frame(const struct stack_set *set)
{
    struct metrics *totals = xcalloc(set->frames.count, sizeof(*totals));
    AUTO_FREE const void **last_seen_in = xcalloc(set->frames.count, sizeof(*last_seen_in));

    vec_each (stack, &set->stacks) {
        for (uint32_t level = 0; level < stack->depth; level++) {
            uint32_t frame = stack_frame(set, stack, level);

            if (last_seen_in[frame] != stack)
                metrics_add(&totals[frame], &stack->metrics);
            last_seen_in[frame] = stack;
        }
    }
    return totals;
}

struct ranked_frame {
    uint32_t frame;
    double importance;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_frame *a = left, *b = right;

    return COMPARE(b->importance, a->importance) ?: COMPARE(a->frame, b->frame);
}

/* For a search, which cannot see into [folded]: each name and its metrics, while there is room. */
static size_t print_name_totals(FILE *out, const struct html_source *source, size_t room)
{
    const struct stack_set *set = source->set;
    AUTO_FREE struct metrics *totals = total_by_frame(set);
    AUTO_VEC VEC(struct ranked_frame) ranked = {0};
    size_t bytes = 0, count = 0;

    for (uint32_t frame = 0; frame < set->frames.count; frame++)
        vec_push(&ranked, {frame, html_importance(source, &totals[frame])});
    vec_sort(&ranked, compare_ranked);
    fputs("{\"names\":[", out);
    for (; count < ranked.count; count++) {
        uint32_t frame = ranked.items[count].frame;

        if (bytes + strlen(set->frames.items[frame].name) > room)
            break;
        bytes += fprintf(out, count ? ",[" : "[");
        bytes += markup_print_json(out, set->frames.items[frame].name);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            bytes += fprintf(out, "%s%" PRId64, metric ? "," : ",[",
                             metric_value(metric, &totals[frame]));
        bytes += fprintf(out, "]]");
    }
    fprintf(out, "],\"isComplete\":%s}", count == ranked.count ? "true" : "false");
    return MIN(bytes, room);
}

/* False, with nothing printed, if the stacks would have to be folded and may not be. */
static bool print_stacks(FILE *out, const struct selection *selection, size_t budget, bool may_fold)
{
    struct job job = {.split_lines = selection->options->lines, .budget = budget};
    CLEANUP(html_source_deinit) struct html_source with_lines;

    html_source_init(&with_lines, selection, 0, true);
    if (print_whole(out, &job, &with_lines))
        return true;

    /* Folding by line would take a part of a function's amount, and leave a wrong figure. */
    AUTO_FREE struct metrics *line_totals = total_by_frame(with_lines.set);
    CLEANUP(html_source_deinit) struct html_source source;

    job.lines = with_lines.set;
    job.line_totals = line_totals;
    html_source_init(&source, selection, 0, job.split_lines);
    if (print_whole(out, &job, &source))
        return true;
    if (!may_fold)
        return false;

    fputs("\"totals\":", out);
    job.budget -= print_name_totals(out, &source, budget / 3);
    fputs(",\n\"down\":", out);

    /* Folding loses the far end of a stack, so each direction is folded for itself. */
    job.budget /= 2;
    print_folded(out, &job, &source);
    html_source_deinit(&source);
    html_source_init(&source, selection, STACKS_INVERTED, job.split_lines);
    fputs(",\n\"up\":", out);
    print_folded(out, &job, &source);
    return true;
}

/* If there is room for all that --from, --skip and --own leave out, the page can switch them off.
 */
static bool print_untrimmed(FILE *out, const struct selection *selection, size_t budget)
{
    struct view_options options = *selection->options;
    struct error unused; /* these options are fewer than some that were good */

    options.from.count = options.skip.count = 0;
    options.own = false;
    AUTO_SELECTION struct selection *all = selection_create(selection->profile, &options, &unused);

    /* --depth counts the frames that are left. */
    return all && !options.depth && print_stacks(out, all, budget, false);
}

void html_print_stacks(FILE *out, const struct selection *selection, size_t budget)
{
    const struct view_options *options = selection->options;
    bool trims = options->from.count || options->skip.count || options->own;

    if (trims && print_untrimmed(out, selection, budget))
        trims = false;
    else
        print_stacks(out, selection, budget, true);
    fprintf(out, ",\"isTrimmed\":%s", trims ? "true" : "false");
}
