/*
 * The tree as text. A chain that does not branch runs on in one row, and a lone large child keeps
 * its parent's indentation. A branch that still gets too deep for the page continues further down.
 */
#include "views/text/report.h"

#include <sys/param.h>

#include "views/model/numbers.h"
#include "views/model/own_code.h"
#include "views/model/short_name.h"

enum {
    LEAST_NAME_ROOM = 28,
    MAX_INDENT = 128,
};

/* Worked out once for each frame, since a large tree asks millions of times. */
struct traits {
    uint32_t nameless_prefix;
    bool is_standard_library;
    bool said_recursive; /* a function is marked as recursive only once */
};

struct printer {
    const struct report *report;
    const struct call_tree *tree;
    const char *arrow, *self;
    size_t room;   /* right of the numbers */
    size_t column; /* how much of that the row has used */
    char indent[MAX_INDENT + 1];
    size_t indent_width;
    struct traits *traits;
    VEC(struct tree_node) continued;
};

/* The sum of the children that are below --min-percent. */
struct rest {
    size_t count;
    bool has_self;
    struct metrics metrics;
};

/* What is shown beneath a node. */
struct branches {
    struct tree_nodes children;
    size_t shown;  /* the first so many children get rows */
    bool has_self; /* so does what the node allocated itself */
    struct rest rest;
};

static bool is_blank(const struct report *report, const struct metrics *metrics)
{
    struct amount amount = metric_amount(report->metric, metrics);

    return !amount.bytes && !amount.count;
}

static bool is_empty(const struct rest *rest)
{
    return !rest->count && !rest->has_self;
}

static struct branches branches_of(const struct printer *printer, const struct tree_node *node)
{
    const struct report *report = printer->report;
    struct branches branches = {.children = call_tree_children(printer->tree, node)};

    vec_each (child, &branches.children.nodes) {
        if (child->weight >= report->threshold) {
            branches.shown++;
        } else if (child->weight || !is_blank(report, &child->total)) {
            branches.rest.count++;
            metrics_add(&branches.rest.metrics, &child->total);
        }
    }
    if (is_blank(report, &node->self) || branches.shown + branches.rest.count == 0)
        return branches;
    branches.has_self = llabs(metric_value(report->metric, &node->self)) >= report->threshold;
    branches.rest.has_self = !branches.has_self;
    if (branches.rest.has_self)
        metrics_add(&branches.rest.metrics, &node->self);
    return branches;
}

static void branches_deinit(struct branches *branches)
{
    vec_deinit(&branches->children.nodes);
}

static void print_indent(struct printer *printer, const char *connector)
{
    page_print(&printer->report->page, INK_FAINT, "%.*s%s", (int)printer->indent_width,
               printer->indent, connector);
    printer->column = printer->indent_width + strlen(connector);
}

static void begin_row(struct printer *printer, const struct metrics *metrics, const char *connector)
{
    report_metrics(printer->report, metrics);
    print_indent(printer, connector);
}

static void print_note(struct printer *printer, const struct metrics *metrics,
                       const char *connector, const char *note)
{
    begin_row(printer, metrics, connector);
    page_print(&printer->report->page, INK_FAINT, "[%s]", note);
    fputc('\n', printer->report->page.out);
}

static char *rest_name(const struct printer *printer, const struct rest *rest)
{
    if (!rest->count)
        return xstrdup(printer->self);
    return xasprintf("%s%s%s other%s", rest->has_self ? printer->self : "",
                     rest->has_self ? " and " : "", format_count(rest->count, false).text,
                     rest->count == 1 ? "" : "s");
}

static void print_rest(struct printer *printer, const struct rest *rest, const char *connector)
{
    AUTO_FREE char *name = is_empty(rest) ? NULL : rest_name(printer, rest);

    if (name)
        print_note(printer, &rest->metrics, connector, name);
}

/* Goes on to the next name of a chain: in this line if `width` fits, else in the next. */
static void print_arrow(struct printer *printer, size_t width)
{
    const struct page *page = &printer->report->page;

    if (printer->column + 1 + strlen(printer->arrow) + width <= printer->room) {
        page_print(page, INK_FAINT, " %s", printer->arrow);
        printer->column += 1 + strlen(printer->arrow);
        return;
    }
    fprintf(page->out, "\n%*s", (int)report_numbers_width(printer->report), "");
    print_indent(printer, printer->arrow);
}

/* `previous` is the node before it in the chain, or NULL. */
static void print_name(struct printer *printer, uint32_t id, const struct tree_node *previous)
{
    const struct report *report = printer->report;
    const struct view_frame *frames = report->set->frames.items, *frame = &frames[id];
    struct traits *traits = &printer->traits[id];
    size_t taken = previous ? printer->indent_width + 2 : printer->column;
    bool remarks =
        frame->recursive && !traits->said_recursive && taken + LEAST_NAME_ROOM <= printer->room;
    const char *remark = remarks ? " (recursive)" : "";
    struct fitted_name name =
        report_frame_name(report, id, printer->room - MIN(taken + strlen(remark), printer->room));

    if (traits->nameless_prefix && previous && printer->traits[previous->frame].nameless_prefix &&
        frames[previous->frame].module == frame->module && !frame->name[frame->function_length] &&
        !report->page.selection->options->full_names) {
        name.text = frame->name + traits->nameless_prefix;
        name.width = text_width(name.text);
    }
    if (previous)
        print_arrow(printer, name.width + strlen(remark));
    page_print(&report->page, report_frame_ink(report, id), "%s%s", name.text, remark);
    printer->column += name.width + strlen(remark);
    traits->said_recursive |= remarks;
}

static void print_link(struct printer *printer, const char *text)
{
    print_arrow(printer, strlen(text));
    page_print(&printer->report->page, INK_FAINT, "%s", text);
    printer->column += strlen(text);
}

static struct traits *traits_of(const struct stack_set *set)
{
    struct traits *traits = xcalloc(set->frames.count, sizeof(*traits));

    for (size_t i = 0; i < set->frames.count; i++) {
        traits[i].nameless_prefix = frame_nameless_prefix(&set->frames.items[i]);
        traits[i].is_standard_library = is_standard_scope(set->frames.items[i].name);
    }
    return traits;
}

/* The one child that has all that its parent has, or NULL. */
static const struct tree_node *next_in_chain(const struct branches *branches)
{
    return branches->shown == 1 && !branches->has_self && is_empty(&branches->rest)
               ? branches->children.nodes.items
               : NULL;
}

/* Prints a node's name and those of the chain below it, and moves the node to the chain's end. */
static struct branches print_chain(struct printer *printer, struct tree_node *node)
{
    const struct report *report = printer->report;
    const struct traits *traits = printer->traits;
    struct branches branches = branches_of(printer, node);

    print_name(printer, node->frame, NULL);
    for (bool skipping = false; next_in_chain(&branches);) {
        struct tree_node previous = *node;

        *node = *next_in_chain(&branches);
        branches_deinit(&branches);
        branches = branches_of(printer, node);
        /* Of consecutive frames in C++'s or Rust's standard library, show the first and last. */
        bool skips = !report->page.selection->options->full_names && next_in_chain(&branches) &&
                     traits[previous.frame].is_standard_library &&
                     traits[node->frame].is_standard_library &&
                     traits[next_in_chain(&branches)->frame].is_standard_library;

        if (!skips)
            print_name(printer, node->frame, &previous);
        else if (!skipping)
            print_link(printer, "...");
        skipping = skips;
    }
    if (!branches.shown && !branches.has_self && !is_empty(&branches.rest)) {
        AUTO_FREE char *name = rest_name(printer, &branches.rest), *link = xasprintf("[%s]", name);

        print_link(printer, link);
        branches.rest = (struct rest){0};
    }
    fputc('\n', report->page.out);
    return branches;
}

static void print_subtree(struct printer *printer, struct tree_node node);

/* `more` if a row follows the last of these. */
static void print_branches(struct printer *printer, const struct tree_node *node,
                           const struct branches *branches, bool more)
{
    int64_t self = llabs(metric_value(printer->report->metric, &node->self));
    size_t rows = branches->shown + branches->has_self, next = 0;
    bool self_waits = branches->has_self;

    for (size_t row = 0; row < rows; row++) {
        bool last = row + 1 == rows && is_empty(&branches->rest) && !more;
        const struct tree_node *child = &branches->children.nodes.items[next];

        if (self_waits && (next == branches->shown || self > child->weight)) {
            print_note(printer, &node->self, last ? "`-" : "|-", printer->self);
            self_waits = false;
            continue;
        }
        begin_row(printer, &child->total, last ? "`-" : "|-");
        printer->indent[printer->indent_width++] = last ? ' ' : '|';
        printer->indent[printer->indent_width++] = ' ';
        print_subtree(printer, *child);
        printer->indent_width -= 2;
        next++;
    }
    print_rest(printer, &branches->rest, more ? "|-" : "`-");
}

static void put_off(struct printer *printer, const struct tree_node *node, bool more)
{
    vec_push(&printer->continued, *node);
    AUTO_FREE char *note = xasprintf("continued at #%zu", printer->continued.count);

    print_note(printer, &node->total, more ? "|-" : "`-", note);
}

/* The caller has printed the numbers of the node's row. */
static void print_subtree(struct printer *printer, struct tree_node node)
{
    CLEANUP(branches_deinit) struct branches branches = print_chain(printer, &node);
    size_t deeper = printer->indent_width + 2;
    struct rest passed = {0}; /* small branches off the chain: [N others on the way] */

    while (branches.shown == 1) {
        if (branches.has_self)
            print_note(printer, &node.self, "|-", printer->self);
        passed.count += branches.rest.count + branches.rest.has_self;
        metrics_add(&passed.metrics, &branches.rest.metrics);
        node = branches.children.nodes.items[0];
        branches_deinit(&branches);
        begin_row(printer, &node.total, printer->arrow);
        branches = print_chain(printer, &node);
    }
    if (branches.shown && deeper > 4 &&
        (deeper + LEAST_NAME_ROOM > printer->room || deeper > MAX_INDENT))
        put_off(printer, &node, passed.count);
    else
        print_branches(printer, &node, &branches, passed.count);
    if (!passed.count)
        return;
    AUTO_FREE char *others = rest_name(printer, &passed),
                   *note = xasprintf("%s on the way", others);

    print_note(printer, &passed.metrics, "`-", note);
}

static void print_root(struct printer *printer, struct tree_node node)
{
    begin_row(printer, &node.total, "");
    print_subtree(printer, node);
}

void report_tree(const struct report *report)
{
    const struct page *page = &report->page;
    bool inverted = report->set->flags & STACKS_INVERTED;
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(report->set);
    AUTO_FREE struct traits *traits = traits_of(report->set);
    struct printer printer = {
        .report = report,
        .tree = tree,
        .arrow = inverted ? "< " : "> ",
        .self = inverted ? "no caller" : "self",
        .room = page->width - MIN(page->width, report_numbers_width(report)),
        .traits = traits,
    };
    struct tree_node root = call_tree_root(tree);
    CLEANUP(branches_deinit) struct branches branches = branches_of(&printer, &root);

    report_titles(report, "Share");
    page_print(page, INK_FAINT, "Function");
    fputc('\n', page->out);
    for (size_t i = 0; i < branches.shown; i++)
        print_root(&printer, branches.children.nodes.items[i]);
    print_rest(&printer, &branches.rest, "");
    for (size_t i = 0; i < printer.continued.count; i++) {
        fprintf(page->out, "\n#%zu\n", i + 1);
        print_root(&printer, printer.continued.items[i]);
    }
    vec_deinit(&printer.continued);
}
