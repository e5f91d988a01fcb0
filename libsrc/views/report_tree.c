/*
 * The tree as text. A chain that does not branch runs on in one row, and a lone large child keeps
 * its parent's indentation. A branch that still gets too deep for the page continues further down.
 */
#include "views/report.h"

#include <sys/param.h>

#include "views/numbers.h"
#include "views/short_name.h"

enum {
    LEAST_NAME_ROOM = 28,
    MAX_INDENT = 128,
};

struct printer {
    const struct report *report;
    const struct call_tree *tree;
    bool inverted;
    const char *arrow;
    size_t room; /* right of the numbers */
    char indent[MAX_INDENT + 1];
    size_t indent_width;
    VEC(struct tree_node) continued;
};

/* What is shown beneath a node. */
struct branches {
    struct tree_nodes children;
    size_t shown;  /* the first so many children get rows */
    bool has_self; /* so does what the node allocated itself */
    size_t rest_count;
    bool self_in_rest;
    struct metrics rest;
};

static bool is_blank(const struct report *report, const struct metrics *metrics)
{
    struct amount amount = metric_amount(report->metric, metrics);

    return !amount.bytes && !amount.count;
}

static struct branches branches_of(const struct printer *printer, const struct tree_node *node)
{
    const struct report *report = printer->report;
    struct branches branches = {.children = call_tree_children(printer->tree, node)};

    vec_each (child, &branches.children.nodes) {
        if (child->weight >= report->threshold) {
            branches.shown++;
        } else if (child->weight || !is_blank(report, &child->total)) {
            branches.rest_count++;
            metrics_add(&branches.rest, &child->total);
        }
    }
    if (is_blank(report, &node->self) || branches.shown + branches.rest_count == 0)
        return branches;
    branches.has_self = !branches.rest_count ||
                        llabs(metric_value(report->metric, &node->self)) >= report->threshold;
    branches.self_in_rest = !branches.has_self;
    if (branches.self_in_rest)
        metrics_add(&branches.rest, &node->self);
    return branches;
}

static void branches_deinit(struct branches *branches)
{
    vec_deinit(&branches->children.nodes);
}

static void begin_row(const struct printer *printer, const struct metrics *metrics, size_t indent,
                      const char *connector)
{
    report_numbers(printer->report, metric_amount(printer->report->metric, metrics));
    page_print(&printer->report->page, INK_FAINT, "%.*s%s", (int)indent, printer->indent,
               connector);
}

static void print_note(const struct printer *printer, const struct metrics *metrics,
                       const char *connector, const char *note)
{
    begin_row(printer, metrics, printer->indent_width, connector);
    page_print(&printer->report->page, INK_FAINT, "%s", note);
    fputc('\n', printer->report->page.out);
}

static const char *self_name(const struct printer *printer)
{
    return printer->inverted ? "[no caller]" : "[self]";
}

static char *rest_name(const struct printer *printer, const struct branches *branches)
{
    return xasprintf("[%s%s other%s]",
                     !branches->self_in_rest ? ""
                     : printer->inverted     ? "no caller and "
                                             : "self and ",
                     format_count(branches->rest_count, false).text,
                     branches->rest_count == 1 ? "" : "s");
}

static void print_rest(const struct printer *printer, const struct branches *branches,
                       const char *connector)
{
    AUTO_FREE char *name = branches->rest_count ? rest_name(printer, branches) : NULL;

    if (name)
        print_note(printer, &branches->rest, connector, name);
}

/* Adds a name to a chain whose text has reached `column`, and gives the new column. */
static size_t print_link(const struct printer *printer, size_t column, enum ink ink,
                         const char *name)
{
    const struct page *page = &printer->report->page;
    size_t width = strlen(printer->arrow) + text_width(name);

    if (column + 1 + width <= printer->room) {
        page_print(page, INK_FAINT, " %s", printer->arrow);
        column++;
    } else {
        fprintf(page->out, "\n%*s", (int)report_numbers_width(printer->report), "");
        page_print(page, INK_FAINT, "%.*s%s", (int)printer->indent_width, printer->indent,
                   printer->arrow);
        column = printer->indent_width;
    }
    page_print(page, ink, "%s", name);
    return column + width;
}

static const char *name_from(const struct printer *printer, uint32_t frame, size_t column)
{
    return report_frame_name(printer->report, frame, printer->room - MIN(column, printer->room));
}

/* Prints a node's name and those of the chain below it, and moves the node to the chain's end. */
static struct branches print_chain(const struct printer *printer, struct tree_node *node,
                                   size_t column)
{
    const struct report *report = printer->report;
    const char *name = name_from(printer, node->frame, column);
    struct branches branches = branches_of(printer, node);

    page_print(&report->page, report_frame_ink(report, node->frame), "%s", name);
    column += text_width(name);
    while (branches.shown == 1 && !branches.has_self && !branches.rest_count) {
        *node = branches.children.nodes.items[0];
        branches_deinit(&branches);
        branches = branches_of(printer, node);
        column = print_link(printer, column, report_frame_ink(report, node->frame),
                            name_from(printer, node->frame, printer->indent_width + 2));
    }
    if (!branches.shown && !branches.has_self && branches.rest_count) {
        AUTO_FREE char *rest = rest_name(printer, &branches);

        print_link(printer, column, INK_FAINT, rest);
        branches.rest_count = 0;
    }
    fputc('\n', report->page.out);
    return branches;
}

static void print_subtree(struct printer *printer, struct tree_node node, size_t column);

static void print_branches(struct printer *printer, const struct tree_node *node,
                           const struct branches *branches)
{
    int64_t self = llabs(metric_value(printer->report->metric, &node->self));
    size_t rows = branches->shown + branches->has_self, next = 0;
    bool self_waits = branches->has_self;

    for (size_t row = 0; row < rows; row++) {
        bool last = row + 1 == rows && !branches->rest_count;
        const struct tree_node *child = &branches->children.nodes.items[next];

        if (self_waits && (next == branches->shown || self > child->weight)) {
            print_note(printer, &node->self, last ? "`-" : "|-", self_name(printer));
            self_waits = false;
            continue;
        }
        begin_row(printer, &child->total, printer->indent_width, last ? "`-" : "|-");
        printer->indent[printer->indent_width++] = last ? ' ' : '|';
        printer->indent[printer->indent_width++] = ' ';
        print_subtree(printer, *child, printer->indent_width);
        printer->indent_width -= 2;
        next++;
    }
    print_rest(printer, branches, "`-");
}

static void put_off(struct printer *printer, const struct tree_node *node)
{
    vec_push(&printer->continued, *node);
    AUTO_FREE char *note = xasprintf("[continued at #%zu]", printer->continued.count);

    print_note(printer, &node->total, "`-", note);
}

/* The node's row has been begun, up to `column`. */
static void print_subtree(struct printer *printer, struct tree_node node, size_t column)
{
    CLEANUP(branches_deinit) struct branches branches = print_chain(printer, &node, column);

    while (branches.shown == 1) {
        if (branches.has_self)
            print_note(printer, &node.self, "|-", self_name(printer));
        print_rest(printer, &branches, "|-");
        node = branches.children.nodes.items[0];
        branches_deinit(&branches);
        begin_row(printer, &node.total, printer->indent_width, printer->arrow);
        branches = print_chain(printer, &node, printer->indent_width + 2);
    }
    size_t deeper = printer->indent_width + 2;

    if (branches.shown && deeper > 4 &&
        (deeper + LEAST_NAME_ROOM > printer->room || deeper > MAX_INDENT))
        put_off(printer, &node);
    else
        print_branches(printer, &node, &branches);
}

static void print_root(struct printer *printer, struct tree_node node)
{
    begin_row(printer, &node.total, 0, "");
    print_subtree(printer, node, 0);
}

void report_tree(const struct report *report)
{
    const struct page *page = &report->page;
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(report->set);
    struct printer printer = {
        .report = report,
        .tree = tree,
        .inverted = report->set->flags & STACKS_INVERTED,
        .arrow = report->set->flags & STACKS_INVERTED ? "< " : "> ",
        .room = page->width - MIN(page->width, report_numbers_width(report)),
    };
    struct tree_node root = call_tree_root(tree);
    CLEANUP(branches_deinit) struct branches branches = branches_of(&printer, &root);

    report_titles(report, "Share");
    page_print(page, INK_FAINT, "Function");
    fputc('\n', page->out);
    for (size_t i = 0; i < branches.shown; i++)
        print_root(&printer, branches.children.nodes.items[i]);
    print_rest(&printer, &branches, "");
    for (size_t i = 0; i < printer.continued.count; i++) {
        fprintf(page->out, "\n#%zu\n", i + 1);
        print_root(&printer, printer.continued.items[i]);
    }
    vec_deinit(&printer.continued);
}
