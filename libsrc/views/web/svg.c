/* The flame graph. It is a whole picture without its script, which adds zoom and search. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/call_tree.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"
#include "views/text/escape.h"
#include "views/text/summary.h"
#include "views/web/assets.h"
#include "views/web/first_view.h"
#include "views/web/svg_search.h"
#include "views/web/web.h"

/* In pixels. assets/svg.js and svg.css agree with these. */
enum {
    WIDTH = 1200,
    MARGIN = 12,
    ROW = 18,
    PADDING = 4,
    HEADER = 54,
    CONTROLS = 32, /* a row that the script fills */
    SCREEN = 720,
};
#define LETTER_WIDTH 7.23

enum {
    MAX_BOXES = 12000, /* past this a browser stalls, so the narrowest are folded */
    LEAST_LETTERS = 4, /* of a label */
};

struct box {
    struct tree_node node;
    int64_t start;   /* the weight to its left */
    uint32_t folded; /* if not 0, it stands for so many frames */
};

struct graph {
    const struct stack_set *set;
    const struct call_tree *tree;
    VEC(struct box) boxes; /* the root first, and a row before the next */
    bool has_folded;       /* some frames have no box of their own */
    int root_y, row_step;  /* the step is negative if callees are above their callers */
};

static void add_children(struct graph *graph, struct box parent, double least)
{
    AUTO_VEC struct tree_nodes children = call_tree_children(graph->tree, &parent.node);
    struct box rest = {.node.depth = parent.node.depth + 1, .start = parent.start};

    vec_each (child, &children.nodes) {
        if (child->weight && child->weight >= least) {
            vec_push(&graph->boxes, {*child, rest.start, 0});
            rest.start += child->weight;
        } else {
            metrics_add(&rest.node.total, &child->total);
            rest.node.weight += child->weight;
            rest.folded++;
        }
    }
    graph->has_folded |= rest.node.weight != 0;
    if (rest.node.weight && rest.node.weight >= least)
        vec_push(&graph->boxes, rest);
}

static void lay_out(struct graph *graph, const struct view_options *options)
{
    struct tree_node root = call_tree_root(graph->tree);
    double share = options->has_min_percent ? options->min_percent / 100 : 0;
    bool is_last;

    do {
        is_last = options->has_min_percent || share > 0.01;
        graph->boxes.count = 0;
        vec_push(&graph->boxes, {.node = root});
        for (size_t i = 0; i < graph->boxes.count && (is_last || graph->boxes.count <= MAX_BOXES);
             i++)
            if (!graph->boxes.items[i].folded)
                add_children(graph, graph->boxes.items[i], share * root.weight);
        share = MAX(2 * share, 1e-5);
    } while (!is_last && graph->boxes.count > MAX_BOXES);
}

static uint32_t rgb(double red, double green, double blue)
{
    return lround(red) << 16 | lround(green) << 8 | lround(blue);
}

static uint32_t colour_of(const struct selection *selection, const struct tree_node *node,
                          const struct view_frame *frame)
{
    uint64_t hash = 0;

    if (selection->profile->is_diff) {
        int64_t change = metric_value(selection->options->metric, &node->total);
        double net = fabs((double)change) / MAX(node->weight, 1);

        return change > 0 ? rgb(232 + 18 * net, 232 - 94 * net, 232 - 107 * net)
                          : rgb(232 - 107 * net, 232 - 52 * net, 232 + 18 * net);
    }
    if (frame->role == FRAME_SIZE || frame->role == FRAME_TYPE)
        return frame->role == FRAME_SIZE ? 0xdcebfa : 0xdaf2e0;
    if (frame->role != FRAME_FUNCTION)
        return 0xd9dce1;
    for (size_t i = 0; i < frame->function_length; i++)
        hash = hash_number(hash + frame->name[i]);
    double tone = hash % 1024 / 1024.0;

    return rgb(250, 160 + 62 * tone, 96 + 30 * tone + (hash >> 10) % 16);
}

static void print_tooltip(FILE *out, const struct graph *graph, const struct tree_node *node,
                          const struct view_frame *frame)
{
    const struct selection *selection = graph->set->selection;
    enum metric metric = selection->options->metric;
    bool is_diff = selection->profile->is_diff;
    AUTO_FREE char *amount = format_amount(selection->profile, metric_amount(metric, &node->total));
    struct number_text share = format_share(metric_value(metric, &node->total),
                                            graph->boxes.items[0].node.weight, is_diff);

    fputs("<title>", out);
    markup_print(out, frame->name);
    fprintf(out, "\n%s, %s%s%s", amount, share.text, is_diff ? " of all change" : "",
            *frame->module ? "\n" : "");
    markup_print(out, frame->module);
    fputs("</title>", out);
}

/* short_name() leaves a name long enough to be read, which a narrow box has no room for. */
static char *label_of(const char *name, int room)
{
    if (room < LEAST_LETTERS)
        return xstrdup("");
    AUTO_FREE char *label = short_name(name, room);

    if (text_width(label) <= (size_t)room)
        return TAKE(label);
    return xasprintf("%.*s..", (int)text_prefix_length(label, room - 2), label);
}

static void print_box(FILE *out, const struct graph *graph, const struct box *box)
{
    const struct tree_node *node = &box->node;
    AUTO_FREE char *folded = xasprintf("[%" PRIu32 " smaller]", box->folded);
    struct view_frame frame = {
        .name = box->folded ? folded : "all", .module = "", .role = FRAME_GAP};
    double scale = (WIDTH - 2.0 * MARGIN) / graph->boxes.items[0].node.weight;
    double x = MARGIN + box->start * scale, width = node->weight * scale;
    int y = graph->root_y + (int)node->depth * graph->row_step,
        room = (width - 2 * PADDING) / LETTER_WIDTH;

    if (node->depth && !box->folded)
        frame = graph->set->frames.items[node->frame];
    bool is_leaf = frame.role == FRAME_SIZE || frame.role == FRAME_TYPE;
    AUTO_FREE char *label = label_of(frame.name, room);

    fprintf(out, "<g%s data-box=\"%" PRIu32 " %" PRId64 " %" PRId64 "\">",
            !is_leaf                   ? ""
            : frame.role == FRAME_SIZE ? " class=\"size\""
                                       : " class=\"type\"",
            node->depth, box->start, node->weight);
    print_tooltip(out, graph, node, &frame);
    fprintf(out,
            "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"%d\" fill=\"#%06x\"/>"
            "<text x=\"%.2f\" y=\"%d\">",
            x, y, width, ROW - 1, is_leaf ? 8 : 2, colour_of(graph->set->selection, node, &frame),
            x + PADDING, y + ROW - 5);
    markup_print(out, label);
    fputs("</text></g>\n", out);
}

static void print_line(FILE *out, const char *class, int y, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, MARGIN, y);
    markup_print(out, safe);
    fputs("</text>\n", out);
}

static void print_header(FILE *out, const struct selection *selection,
                         const struct summary *summary)
{
    const struct profile *profile = selection->profile;
    const struct metrics *total = &selection->totals[selection->kind];
    AUTO_FREE char *subject = summary_subject(selection);
    AUTO_FREE char *amount =
        format_amount(profile, metric_amount(selection->options->metric, total));
    AUTO_FREE char *heading = xasprintf("%c%s: %s", *subject & ~0x20, subject + 1, amount);
    AUTO_FREE char *command = text_safe(profile_text(profile, profile->command));
    int length = text_prefix_length(command, 120), y = HEADER + 10;
    AUTO_FREE char *origin = xasprintf(
        "%s%.*s%s", profile->is_diff ? "Red grew, blue shrank; width is all change. " : "", length,
        command, command[length] ? "..." : "");

    fprintf(out, "<title>%s</title>\n", heading);
    print_line(out, "heading", 26, heading);
    print_line(out, "origin", 46, origin);
    vec_each (warning, &summary->warnings) {
        AUTO_FREE char *line = xasprintf("Warning: %s", *warning);

        print_line(out, "warning", y, line);
        y += ROW;
    }
}

/*
 * Gives the picture's height. A graph that is taller than a screen hangs from its root, since it
 * would else open on the tips of its towers. It ends where no frame is wide enough to be seen.
 */
static int place_rows(struct graph *graph, int top)
{
    int rows = (int)vec_last(&graph->boxes)->node.depth + 1;
    bool hangs = top + rows * ROW > SCREEN;

    graph->root_y = hangs ? top : top + (rows - 1) * ROW;
    graph->row_step = hangs ? ROW : -ROW;
    vec_each (box, &graph->boxes)
        if (hangs && box->node.weight >= graph->boxes.items[0].node.weight / (WIDTH / 2))
            rows = (int)box->node.depth + 1;
    return top + rows * ROW + MARGIN;
}

static void print_graph(FILE *out, struct graph *graph)
{
    AUTO_SUMMARY struct summary summary = summary_of(graph->set->selection);
    int controls = HEADER + ROW * (int)summary.warnings.count;
    int height = place_rows(graph, controls + CONTROLS);

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\">\n<style>\n",
            WIDTH, height, WIDTH, height);
    asset_print(out, ASSET_SVG_STYLE);
    fputs("</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);
    print_header(out, graph->set->selection, &summary);
    if (graph->boxes.items[0].node.weight) {
        fputs("<g id=\"frames\">\n", out);
        vec_each (box, &graph->boxes)
            print_box(out, graph, box);
        fputs("</g>\n", out);
        fprintf(out, "<foreignObject y=\"%d\" width=\"100%%\" height=\"%d\"/>\n", controls,
                CONTROLS);
        if (graph->has_folded)
            svg_print_search_data(out, graph->set);
        fputs("<script><![CDATA[\n", out);
        asset_print(out, ASSET_SVG_SCRIPT);
        fputs("]]></script>\n", out);
    } else {
        print_line(out, "origin", height - ROW, "Nothing to show. Try another --metric or --kind.");
    }
    fputs("</svg>\n", out);
}

int view_svg(FILE *out, FILE *warnings, const struct profile *profile,
             const struct view_options *options, struct error *err)
{
    struct view_options first = *options;

    if (profile->is_diff && choose_first_view(profile, &first, err) < 0)
        return -1;
    AUTO_SELECTION struct selection *selection = selection_create(profile, &first, err);

    if (!selection)
        return -1;
    AUTO_STACK_SET struct stack_set *set = stack_set_create(selection, 0);
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(set);
    struct graph graph = {.set = set, .tree = tree};

    summary_warn(warnings, selection);
    lay_out(&graph, options);
    print_graph(out, &graph);
    vec_deinit(&graph.boxes);
    return 0;
}
