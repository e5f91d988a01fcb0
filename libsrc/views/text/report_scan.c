#include "views/text/report_scan.h"

#include <sys/param.h>

#include "base/text.h"
#include "views/model/numbers.h"
#include "views/model/scan_verdict.h"
#include "views/model/short_name.h"
#include "views/model/stack_set.h"

#define USUAL_MIN_PERCENT 1.0

enum {
    LABEL_WIDTH = 12,
    LEAST_NAME_ROOM = 20,
    OVERVIEW_HOLDERS = 3,
    LISTED_REGIONS = 10,
};

struct holder_printer {
    const struct page *page;
    const holder_tree *tree;
    int64_t whole, threshold;
    int bytes_width, count_width;
    char indent[2 * MAX_HOLDER_DEPTH + 1];
};

static bool is_signed(const struct page *page)
{
    return page->selection->profile->is_diff;
}

static void print_holder_row(const struct holder_printer *printer, struct amount amount,
                             size_t indent, const char *connector, const char *name, enum ink ink)
{
    const struct page *page = printer->page;
    bool sign = is_signed(page);
    size_t column =
        fprintf(page->out, "%8s%*s%*s  ", format_share(amount.bytes, printer->whole, sign).text,
                printer->bytes_width, format_count(amount.bytes, sign).text, printer->count_width,
                format_count(amount.count, sign).text);

    column += indent + strlen(connector);

    AUTO_FREE char *fitted =
        page_type(page, name, MAX(page->width, column + LEAST_NAME_ROOM) - column);

    page_print(page, INK_FAINT, "%.*s%s", (int)indent, printer->indent, connector);
    page_print(page, ink, "%s", fitted);
    fputc('\n', page->out);
}

/* `depth` is that of the node's children, from 0 for the roots. */
static void print_children(struct holder_printer *printer, const struct holder *node, size_t depth)
{
    size_t indent = depth ? 2 * (depth - 1) : 0, shown = 0, others = 0;
    uint32_t limit = printer->page->selection->options->depth;
    struct amount rest = {0};

    if (limit && depth == limit)
        return;
    vec_each (index, &node->children) {
        struct amount retained = printer->tree->items[*index].retained;

        if (llabs(retained.bytes) >= printer->threshold) {
            shown++;
        } else if (retained.bytes || retained.count) {
            amount_add(&rest, retained);
            others++;
        }
    }
    for (size_t i = 0; i < shown; i++) {
        const struct holder *child = &printer->tree->items[node->children.items[i]];
        bool last = i + 1 == shown && !others;

        print_holder_row(printer, child->retained, indent,
                         !depth ? ""
                         : last ? "`-"
                                : "|-",
                         child->name, child->role == HOLDER_LEAKED ? INK_RED : INK_PLAIN);
        if (depth)
            memcpy(printer->indent + indent, last ? "  " : "| ", 2);
        print_children(printer, child, depth + 1);
    }
    AUTO_FREE char *name =
        xasprintf("[%s other%s]", format_count(others, false).text, others == 1 ? "" : "s");

    if (others && (shown || !depth))
        print_holder_row(printer, rest, indent, depth ? "`-" : "", name, INK_FAINT);
}

static void print_holders(const struct page *page, const holder_tree *tree)
{
    const struct view_options *options = page->selection->options;
    struct holder_printer printer = {.page = page, .tree = tree};
    AUTO_FREE char *heading =
        xasprintf("%slive heap bytes, from each root down through what it alone keeps alive:",
                  is_signed(page) ? "change in " : "");
    int64_t blocks = 0;

    vec_each (index, &tree->items->children) {
        printer.whole += llabs(tree->items[*index].retained.bytes);
        blocks += llabs(tree->items[*index].retained.count);
    }
    printer.threshold = least_weight(printer.whole, options->has_min_percent ? options->min_percent
                                                                             : USUAL_MIN_PERCENT);
    printer.bytes_width = MAX(strlen(format_count(printer.whole, true).text), strlen("Bytes")) + 2;
    printer.count_width = MAX(strlen(format_count(blocks, true).text), strlen("Blocks")) + 2;
    page_heading(page, heading);
    page_print(page, INK_FAINT, "%8s%*s%*s  Holder", "Share", printer.bytes_width, "Bytes",
               printer.count_width, "Blocks");
    fputc('\n', page->out);
    print_children(&printer, tree->items, 0);
}

static void print_labelled(const struct page *page, const char *label, const char *text)
{
    page_print(page, INK_BOLD, "%-*s", LABEL_WIDTH, label);
    page_wrap(page, INK_PLAIN, LABEL_WIDTH, text);
}

static void print_parts(const struct page *page, const struct resident_parts *parts)
{
    bool sign = is_signed(page), shown[PART_COUNT] = {0};
    int64_t whole = 0;

    for (enum memory_part part = 0; part < PART_COUNT; part++)
        whole += llabs(parts->parts[part].resident);
    AUTO_FREE char *swap =
        xasprintf(", and %s in swap", format_size(parts->total.swapped, sign).text);
    AUTO_FREE char *total = xasprintf("%s%s", format_size(parts->total.resident, sign).text,
                                      parts->total.swapped ? swap : "");

    print_labelled(page, "Resident:", total);
    for (size_t row = 0; row < PART_COUNT; row++) {
        enum memory_part next = PART_COUNT;

        for (enum memory_part part = 0; part < PART_COUNT; part++)
            if (!shown[part] && (next == PART_COUNT || llabs(parts->parts[part].resident) >
                                                           llabs(parts->parts[next].resident)))
                next = part;
        if (llabs(parts->parts[next].resident) <= whole / 1000)
            return;
        shown[next] = true;
        fprintf(page->out, "%*s%9s  %-15s", LABEL_WIDTH + 9,
                format_size(parts->parts[next].resident, sign).text,
                format_share(parts->parts[next].resident, whole, sign).text,
                memory_part_names[next]);
        page_print(page, INK_FAINT, "%s", memory_part_meaning(next));
        fputc('\n', page->out);
    }
}

static void print_largest_holders(const struct page *page, const holder_tree *tree)
{
    const struct holder *top = tree->items;
    size_t room = page->width - LABEL_WIDTH - 11;

    for (size_t i = 0; i < MIN(top->children.count, OVERVIEW_HOLDERS); i++) {
        const struct holder *root = &tree->items[top->children.items[i]];
        char *chain = page_name(page, root->name, room);

        for (const struct holder *node = root; (node = holder_main_child(tree, node));) {
            AUTO_FREE char *name = page_type(page, node->name, room / 2);
            AUTO_FREE char *shorter = chain;

            chain = xasprintf("%s > %s", shorter, name);
            if (text_width(chain) > room) {
                free(chain);
                chain = TAKE(shorter);
                break;
            }
        }
        page_print(page, INK_BOLD, "%-*s", LABEL_WIDTH - 2, i ? "" : "Holders:");
        fprintf(page->out, "%11s  %s\n", format_size(root->retained.bytes, is_signed(page)).text,
                chain);
        free(chain);
    }
}

static void print_summary_lines(const struct page *page, const struct summary *summary,
                                const char *labels)
{
    vec_each (line, &summary->lines) {
        AUTO_FREE char *label = xasprintf("%s:", line->label);
        size_t room = page->width - LABEL_WIDTH;
        bool cut = strcmp(label, "Command:") == 0 && text_width(line->text) > room;
        AUTO_FREE char *text =
            cut ? xasprintf("%.*s...", (int)text_prefix_length(line->text, room - 3), line->text)
                : xstrdup(line->text);

        if (strstr(labels, label))
            print_labelled(page, label, text);
    }
}

static void print_overview(const struct page *page, const struct summary *summary,
                           const holder_tree *tree)
{
    AUTO_RESIDENT_PARTS struct resident_parts parts = resident_parts_of(page->selection);
    CLEANUP(scan_verdict_deinit)
    struct scan_verdict verdict = scan_verdict_of(page->selection, &parts, tree);

    print_parts(page, &parts);
    if (!parts.unwalked || tree->count > 1)
        print_summary_lines(page, summary, "Live: Leaked:");
    print_largest_holders(page, tree);
    fputc('\n', page->out);
    print_labelled(page, "Cause:", verdict.cause);
    print_labelled(page, "Next:", verdict.next);
    /* On one line, however long, so that it can be copied. */
    if (verdict.command)
        fprintf(page->out, "\n  %s\n", verdict.command);
}

int report_scan(FILE *out, const struct profile *profile, const struct view_options *options,
                struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);

    if (!selection || selection_check_scan(selection, err))
        return -1;
    if (options->metric != METRIC_LIVE)
        return fail(err, "--view %s is about live bytes; leave out --metric",
                    report_view_names[options->view]);
    struct page page = page_of(out, selection);
    AUTO_SUMMARY struct summary summary = summary_of(selection);
    AUTO_HOLDER_TREE holder_tree tree = holder_tree_of(selection);

    print_summary_lines(&page, &summary, "Command: Diff: Scan:");
    page_warnings(&page, &summary);
    if (options->view == REPORT_OVERVIEW) {
        print_overview(&page, &summary, &tree);
        return 0;
    }
    print_summary_lines(&page, &summary, "Live: Leaked:");
    fputc('\n', out);
    print_holders(&page, &tree);
    return 0;
}

static void print_list(const struct page *page, const region_list *list, const char *title,
                       bool of_arenas)
{
    bool sign = is_signed(page);

    if (!list->count)
        return;
    page_print(page, INK_BOLD, "\n%12s%12s%12s  %s", of_arenas ? "Used" : "File",
               of_arenas ? "Free" : "Shared", of_arenas ? "Releasable" : "Globals", title);
    fputc('\n', page->out);
    for (size_t i = 0; i < MIN(list->count, LISTED_REGIONS); i++) {
        const struct part_sum *parts = list->items[i].parts;
        int64_t numbers[] = {parts[of_arenas ? PART_HEAP_USED : PART_FILE].resident,
                             parts[of_arenas ? PART_HEAP_FREE : PART_SHARED].resident,
                             of_arenas ? parts[PART_HEAP_FREE].releasable
                                       : parts[PART_GLOBALS].resident};
        const char *name = list->items[i].name;

        for (size_t column = 0; column < ARRAY_SIZE(numbers); column++)
            fprintf(page->out, "%12s",
                    numbers[column] ? format_size(numbers[column], sign).text : "-");
        fprintf(page->out, "  %s\n", text_width(name) > page->width - 38 ? base_name(name) : name);
    }
    if (list->count > LISTED_REGIONS)
        fprintf(page->out, "%38s... and %zu more\n", "", list->count - LISTED_REGIONS);
}

void print_region_lists(const struct page *page)
{
    AUTO_RESIDENT_PARTS struct resident_parts parts = resident_parts_of(page->selection);

    fprintf(page->out, "\nThey add up to %s.\n",
            format_size(parts.total.resident, is_signed(page)).text);
    print_list(page, &parts.arenas, "Arena", true);
    print_list(page, &parts.files, "Path", false);
}
