#include "views/text/report.h"

#include <sys/param.h>

#include "base/text.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"
#include "views/text/report_scan.h"
#include "views/views.h"

#define USUAL_MIN_PERCENT 1.0

enum {
    LABEL_WIDTH = 12
};

#define TREE_FLAGS (STACKS_FOLD_RECURSION | STACKS_KERNEL_MODULES)

static const struct {
    const char *arrangement;
    unsigned flags;
    void (*print)(const struct report *report);
} views[REPORT_VIEW_COUNT] = {
    [REPORT_TREE] = {"top-down, with callees ([self] is without)", TREE_FLAGS, report_tree},
    [REPORT_CALLERS] = {"from each allocating function up through its callers",
                        STACKS_INVERTED | TREE_FLAGS, report_tree},
    [REPORT_FLAT] = {"by function, alone and with its callees",
                     STACKS_INVERTED | STACKS_KERNEL_MODULES, report_flat},
    [REPORT_STACKS] = {"by stack, innermost frame first", STACKS_INVERTED, report_stacks},
};

static enum ink share_ink(const struct report *report, int64_t value)
{
    if (report->page.selection->profile->is_diff)
        return value > 0 ? INK_RED : value < 0 ? INK_GREEN : INK_PLAIN;
    return value >= report->whole / 5    ? INK_RED
           : value >= report->whole / 20 ? INK_YELLOW
                                         : INK_PLAIN;
}

void report_numbers(const struct report *report, struct amount amount)
{
    bool sign = report->page.selection->profile->is_diff;
    int64_t value = metric_is_bytes(report->metric) ? amount.bytes : amount.count;

    page_print(&report->page, share_ink(report, value), "%*s", report->share_width,
               format_share(value, report->whole, sign).text);
    if (report->bytes_width)
        fprintf(report->page.out, "%*s", report->bytes_width,
                format_count(amount.bytes, sign).text);
    fprintf(report->page.out, "%*s  ", report->count_width,
            report->count_width ? format_count(amount.count, sign).text : "");
}

void report_metrics(const struct report *report, const struct metrics *metrics)
{
    enum metric indirect = METRIC_INDIRECT + !metric_is_bytes(report->metric);
    bool sign = report->page.selection->profile->is_diff;

    report_numbers(report, metric_amount(report->metric, metrics));
    if (report->indirect_width)
        page_print(&report->page, INK_FAINT, "%*s  ", report->indirect_width - 2,
                   format_count(metric_value(indirect, metrics), sign).text);
}

void report_titles(const struct report *report, const char *share)
{
    page_print(&report->page, INK_FAINT, "%*s%*s%*s  ", report->share_width, share,
               report->bytes_width, report->bytes_width ? "Bytes" : "", report->count_width,
               report->count_width ? "Count" : "");
    if (report->indirect_width)
        page_print(&report->page, INK_FAINT, "%*s  ", report->indirect_width - 2, "Indirect");
}

size_t report_numbers_width(const struct report *report)
{
    return report->share_width + report->bytes_width + report->count_width +
           report->indirect_width + 2;
}

static char *fit_name(const struct report *report, uint32_t id, size_t room)
{
    const struct view_frame *frame = &report->set->frames.items[id];

    if (frame->role == FRAME_TYPE)
        return page_type(&report->page, frame->name, room);
    const char *place =
        frame->name + frame->function_length + !!frame->name[frame->function_length];

    if (!report->page.selection->options->full_names)
        place = base_name(place);
    AUTO_FREE char *tail = xasprintf("%s%s", *place ? " " : "", place);
    AUTO_FREE char *function = xasprintf("%.*s", (int)frame->function_length, frame->name);
    AUTO_FREE char *name = page_name(&report->page, function, room - MIN(room, text_width(tail)));
    AUTO_FREE char *whole = xasprintf("%s%s", name, tail);

    return text_width(whole) > room ? page_name(&report->page, whole, room) : TAKE(whole);
}

struct fitted_name report_frame_name(const struct report *report, uint32_t frame, size_t room)
{
    struct fitted_names *names = report->names;
    bool added;
    uint64_t *entry = map_insert(&names->by_frame_and_room, (uint64_t)room << 32 | frame, &added);

    if (added) {
        AUTO_FREE char *name = fit_name(report, frame, room);

        *entry = text_width(name) << 32 | pool_add_text(&names->texts, name);
    }
    return (struct fitted_name){pool_text(&names->texts, (uint32_t)*entry), *entry >> 32};
}

static void fitted_names_deinit(struct fitted_names *names)
{
    map_deinit(&names->by_frame_and_room);
    pool_deinit(&names->texts);
}

size_t frame_nameless_prefix(const struct view_frame *frame)
{
    size_t length = strlen(frame->module);

    return strncmp(frame->name, frame->module, length) == 0 &&
                   strncmp(frame->name + length, "+0x", 3) == 0
               ? length
               : 0;
}

enum ink report_frame_ink(const struct report *report, uint32_t frame)
{
    enum frame_role role = report->set->frames.items[frame].role;

    return role == FRAME_FUNCTION ? INK_PLAIN : role == FRAME_GAP ? INK_YELLOW : INK_GREEN;
}

static int column_width(int64_t widest, bool sign)
{
    return MAX(strlen(format_count(widest, sign).text), strlen("Count")) + 2;
}

static struct report report_of(FILE *out, const struct stack_set *set, struct fitted_names *names)
{
    const struct view_options *options = set->selection->options;
    bool sign = set->selection->profile->is_diff;
    struct report report = {page_of(out, set->selection), set, options->metric, .names = names};
    struct amount widest = {0};

    vec_each (stack, &set->stacks) {
        struct amount amount = metric_amount(report.metric, &stack->metrics);

        amount_add(&widest, (struct amount){llabs(amount.bytes), llabs(amount.count)});
    }
    report.whole = metric_is_bytes(report.metric) ? widest.bytes : widest.count;
    double percent = options->has_min_percent ? options->min_percent : USUAL_MIN_PERCENT;

    report.threshold = least_weight(report.whole, percent);
    report.share_width = strlen("100.00%") + sign;
    enum metric first = metric_first(report.metric), last = metric_last(report.metric);

    if (metric_is_bytes(first))
        report.bytes_width = column_width(widest.bytes, sign);
    if (!metric_is_bytes(last) && profile_has_metric(set->selection->profile, last))
        report.count_width = column_width(widest.count, sign);
    if (first == METRIC_LEAKED && options->view != REPORT_FLAT)
        report.indirect_width = MAX(column_width(report.whole, sign), (int)strlen("Indirect") + 2);
    return report;
}

static void print_summary(const struct page *page)
{
    AUTO_SUMMARY struct summary summary = summary_of(page->selection);

    vec_each (line, &summary.lines) {
        size_t room = page->width - LABEL_WIDTH;
        bool cut = strcmp(line->label, "Command") == 0 && text_width(line->text) > room &&
                   !page->selection->options->full_names;

        page_print(page, INK_BOLD, "%s:%*s", line->label,
                   (int)(LABEL_WIDTH - 1 - strlen(line->label)), "");
        if (cut)
            fprintf(page->out, "%.*s...\n", (int)text_prefix_length(line->text, room - 3),
                    line->text);
        else
            page_wrap(page, INK_PLAIN, LABEL_WIDTH, line->text);
    }
    page_warnings(page, &summary);
    fputc('\n', page->out);
}

static void print_heading(const struct report *report)
{
    const struct selection *selection = report->page.selection;
    AUTO_FREE char *subject = summary_subject(selection);
    AUTO_FREE char *heading = xasprintf(
        "%s, %s%s", subject, views[selection->options->view].arrangement,
        selection->profile->is_diff ? "; shares are of growth and shrinkage together:" : ":");

    page_heading(&report->page, heading);
}

int view_report(FILE *out, const struct profile *profile, const struct view_options *options,
                struct error *err)
{
    struct view_options chosen = *options;

    /* A function's total needs whole stacks. */
    if (chosen.view == REPORT_FLAT)
        chosen.depth = 0;
    if (chosen.view == REPORT_HOLDERS || chosen.view == REPORT_OVERVIEW)
        return report_scan(out, profile, options, err);
    AUTO_SELECTION struct selection *selection = selection_create(profile, &chosen, err);

    if (!selection)
        return -1;
    AUTO_STACK_SET struct stack_set *set = stack_set_create(selection, views[chosen.view].flags);
    CLEANUP(fitted_names_deinit) struct fitted_names names = {0};
    struct report report = report_of(out, set, &names);

    print_summary(&report.page);
    if (!report.whole) {
        page_nothing(&report.page);
        return 0;
    }
    print_heading(&report);
    views[chosen.view].print(&report);
    return 0;
}
