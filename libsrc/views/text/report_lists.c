/* The two views of `report` that are lists: of functions, and of whole stacks. */
#include "views/text/report.h"

#include <sys/param.h>

#include "views/model/numbers.h"
#include "views/model/short_name.h"

/* Stacks that are listed however small they are, unless --min-percent was given. */
enum {
    LEAST_STACKS = 10
};

struct function_row {
    uint32_t frame;
    const struct merged_stack *last; /* a recursive function counts once in a stack */
    struct amount self, total;
    int64_t self_weight, total_weight;
};

static int compare_functions(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;

    return COMPARE(b->self_weight, a->self_weight) ?: COMPARE(b->total_weight, a->total_weight) ?: COMPARE(a->frame, b->frame);
}

/* A row for each of the set's frames, the heaviest first. */
static struct function_row *sum_by_function(const struct report *report)
{
    const struct stack_set *set = report->set;
    struct function_row *rows = xcalloc(set->frames.count, sizeof(*rows));

    vec_each (stack, &set->stacks) {
        struct amount amount = metric_amount(report->metric, &stack->metrics);
        int64_t weight = llabs(metric_value(report->metric, &stack->metrics));

        for (uint32_t level = 0; level < stack->depth; level++) {
            uint32_t frame = stack_frame(set, stack, level);
            struct function_row *row = &rows[frame];

            if (row->last == stack)
                continue;
            row->frame = frame;
            row->last = stack;
            amount_add(&row->total, amount);
            row->total_weight += weight;
            if (level == 0) {
                amount_add(&row->self, amount);
                row->self_weight += weight;
            }
        }
    }
    qsort(rows, set->frames.count, sizeof(*rows), compare_functions);
    return rows;
}

static void print_rest(const struct report *report, size_t count, const char *what)
{
    page_print(&report->page, INK_FAINT, "[%s other %s%s]", format_count(count, false).text, what,
               count == 1 ? "" : "s");
    fputc('\n', report->page.out);
}

/* Two sets of numbers leave room for the names only if each has just the chosen metric. */
static struct report narrowed(struct report report)
{
    *(metric_is_bytes(report.metric) ? &report.count_width : &report.bytes_width) = 0;
    return report;
}

void report_flat(const struct report *wide)
{
    const struct report narrow = narrowed(*wide), *report = &narrow;
    const struct page *page = &report->page;
    AUTO_FREE struct function_row *rows = sum_by_function(report);
    size_t width = report_numbers_width(report), rest_count = 0;
    struct amount rest = {0};

    report_titles(report, "Self");
    report_titles(report, "Total");
    page_print(page, INK_FAINT, "Function");
    fputc('\n', page->out);
    for (const struct function_row *row = rows; row < rows + report->set->frames.count; row++) {
        if (row->total_weight < report->threshold) {
            amount_add(&rest, row->self);
            rest_count += row->self_weight || row->self.bytes || row->self.count;
            continue;
        }
        const char *name =
            report_frame_name(report, row->frame, page->width - MIN(page->width, 2 * width)).text;

        report_numbers(report, row->self);
        report_numbers(report, row->total);
        page_print(page, report_frame_ink(report, row->frame), "%s", name);
        fputc('\n', page->out);
    }
    if (!rest_count)
        return;
    report_numbers(report, rest);
    print_rest(report, rest_count, "function");
}

static void print_frames(const struct report *report, const struct merged_stack *stack)
{
    const struct page *page = &report->page;
    size_t indent = report_numbers_width(report), room = page->width - MIN(page->width, indent);

    for (uint32_t level = 0, next; level < stack->depth; level = next) {
        uint32_t frame = stack_frame(report->set, stack, level);
        const struct view_frame *named = &report->set->frames.items[frame];
        const char *module = named->module;
        char repeats[32] = "";

        for (next = level; next < stack->depth && stack_frame(report->set, stack, next) == frame;)
            next++;
        if (next - level > 1)
            snprintf(repeats, sizeof(repeats), " (%u times)", next - level);
        struct fitted_name name =
            report_frame_name(report, frame, room - MIN(room, strlen(repeats)));

        fprintf(page->out, "%*s", level ? (int)indent : 0, "");
        page_print(page, report_frame_ink(report, frame), "%s%s", name.text, repeats);
        if (*module && !frame_nameless_prefix(named) &&
            name.width + strlen(repeats) + text_width(module) + 3 <= room)
            page_print(page, INK_FAINT, " [%s]", module);
        fputc('\n', page->out);
    }
}

struct stack_row {
    const struct merged_stack *stack;
    int64_t weight;
};

static int compare_stacks(const void *left, const void *right)
{
    const struct stack_row *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack);
}

void report_stacks(const struct report *report)
{
    const struct page *page = &report->page;
    size_t least = page->selection->options->has_min_percent ? 0 : LEAST_STACKS, rest_count = 0;
    AUTO_VEC VEC(struct stack_row) rows = {0};
    struct metrics rest = {0};

    vec_each (stack, &report->set->stacks)
        vec_push(&rows, {stack, llabs(metric_value(report->metric, &stack->metrics))});
    vec_sort(&rows, compare_stacks);
    report_titles(report, "Share");
    page_print(page, INK_FAINT, "Stack");
    for (size_t i = 0; i < rows.count; i++) {
        struct amount amount = metric_amount(report->metric, &rows.items[i].stack->metrics);

        if (rows.items[i].weight < (i < least ? 1 : report->threshold)) {
            metrics_add(&rest, &rows.items[i].stack->metrics);
            rest_count += amount.bytes || amount.count;
            continue;
        }
        fputc('\n', page->out);
        report_metrics(report, &rows.items[i].stack->metrics);
        print_frames(report, rows.items[i].stack);
    }
    if (!rest_count)
        return;
    fputc('\n', page->out);
    report_metrics(report, &rest);
    print_rest(report, rest_count, "stack");
}
