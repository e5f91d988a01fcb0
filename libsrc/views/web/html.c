/* The HTML report: the files of assets/, around the data that their script shows. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/text/escape.h"
#include "views/text/summary.h"
#include "views/web/assets.h"
#include "views/web/first_view.h"
#include "views/web/html_history.h"
#include "views/web/html_scan.h"
#include "views/web/html_stacks.h"
#include "views/web/html_table.h"
#include "views/web/web.h"

/* These keep a page under 20 MB. */
enum {
    STACKS_BYTES = 11 << 20, /* shared between the kinds, on top of the next */
    KIND_STACKS_BYTES = 512 << 10,
    MAX_POINTS = 1500,
};

static void print_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    markup_print_json(out, text);
}

static void print_raw_text(FILE *out, const char *before, const struct profile *profile, text_id id)
{
    AUTO_FREE char *safe = text_safe(profile_text(profile, id));

    print_text(out, before, safe);
}

static void print_summary(FILE *out, const struct selection *selection)
{
    AUTO_SUMMARY struct summary summary = summary_of(selection);
    AUTO_FREE char *subject = summary_subject(selection);

    print_text(out, "\"subject\":", subject);
    fputs(",\"lines\":[", out);
    vec_each (line, &summary.lines) {
        print_text(out, line == summary.lines.items ? "[" : ",[", line->label);
        print_text(out, ",", line->text);
        fputc(']', out);
    }
    fputs("],\"warnings\":[", out);
    vec_each (warning, &summary.warnings)
        print_text(out, warning == summary.warnings.items ? "" : ",", *warning);
    fputc(']', out);
}

/* `options` are the selection's own, and end with another metric. */
static void print_metrics(FILE *out, const struct selection *selection,
                          struct view_options *options)
{
    fputs("\"metrics\":[", out);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        fputs(metric ? ",\n" : "", out);
        if (!profile_has_metric(selection->profile, metric)) {
            fputs("null", out);
            continue;
        }
        options->metric = metric;
        fprintf(out, "{\"total\":%" PRId64 ",",
                metric_value(metric, &selection->totals[selection->kind]));
        print_summary(out, selection);
        /* A count has the table of the metric before it, which is about the same blocks. */
        if (metric == metric_first(metric)) {
            fputs(",\"types\":", out);
            html_print_table(out, selection, TABLE_TYPE);
        }
        fputc('}', out);
    }
    fputs("],\n", out);
}

/* Of a run of points that the page has no room for, the highest stays. */
static void print_timeline(FILE *out, const struct profile *profile, enum memory_kind kind)
{
    const struct profile_point *points = profile->timeline.items;
    size_t count = profile->timeline.count, stride = count / MAX_POINTS + 1;
    int64_t peak = 0;

    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == kind)
            peak += sample->metrics.peak.bytes;
    fprintf(out, "\"peak\":[%" PRIu64 ",%" PRId64 "],\"timeline\":[", profile->peak_time_ns[kind],
            peak);
    for (size_t first = 0, end; first < count; first = end) {
        const struct profile_point *highest = &points[first];

        end = MAX(first + 1, MIN(first + stride, count - 1));
        for (size_t i = first; i < end; i++)
            if (points[i].live_bytes[kind] > highest->live_bytes[kind])
                highest = &points[i];
        fprintf(out, "%s[%" PRIu64 ",%" PRId64 "]", first ? "," : "", highest->time_ns,
                highest->live_bytes[kind]);
    }
    fputs("],\n", out);
}

static size_t stacks_budget(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    size_t all = 1, own = 0;

    vec_each (sample, &profile->samples) {
        all += selection->passes[sample->stack];
        own += selection_has_stack(selection, sample->stack);
    }
    return KIND_STACKS_BYTES + STACKS_BYTES * own / all;
}

/* A kind's selection, with options of its own. */
struct section {
    struct view_options options;
    struct selection *selection;
};

struct sections {
    struct section items[KIND_COUNT];
    size_t count;
};

static int sections_init(struct sections *sections, const struct selection *asked,
                         struct error *err)
{
    for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (kind != asked->kind && !(asked->profile->kinds & 1U << kind))
            continue;
        struct section *section = &sections->items[sections->count++];

        section->options = *asked->options;
        section->options.has_kind |= kind != asked->kind;
        section->options.kind = kind;
        section->selection = selection_create(asked->profile, &section->options, err);
        if (!section->selection)
            return -1;
    }
    return 0;
}

static void sections_deinit(struct sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        selection_destroy(sections->items[i].selection);
}

static void print_kind(FILE *out, struct section *section)
{
    static const enum table_type tables[] = {TABLE_CALLER, TABLE_SIZE, TABLE_LIFETIME, TABLE_THREAD,
                                             TABLE_PROCESS};
    const struct selection *selection = section->selection;
    enum memory_kind kind = selection->kind;
    enum metric asked = section->options.metric;

    fprintf(out, "{\"name\":\"%s\",\"tables\":{", memory_kind_names[kind]);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        fprintf(out, "%s\"%s\":", i ? ",\n" : "", table_type_names[tables[i]]);
        /* Threads have no peak, but the page has the other metrics too. */
        section->options.metric = tables[i] == TABLE_THREAD ? METRIC_LIVE : asked;
        html_print_table(out, selection, tables[i]);
    }
    fputs("},\n", out);
    print_timeline(out, selection->profile, kind);
    fputs("\"history\":", out);
    html_print_history(out, selection);
    fputs(",\n", out);
    print_metrics(out, selection, &section->options);
    html_print_stacks(out, selection, stacks_budget(selection));
    fputc('}', out);
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* The table of metrics, for the script. */
static void print_metric_table(FILE *out)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *first = &metric_table[metric_first(metric)];

        fprintf(out, "%s{\"isBytes\":%s,\"first\":%d,\"last\":%d", metric ? ",\n" : "",
                truth(metric_is_bytes(metric)), metric_first(metric), metric_last(metric));
        print_text(out, ",\"name\":", metric_names[metric]);
        print_text(out, ",\"column\":", metric_table[metric].column);
        print_text(out, ",\"title\":", first->title);
        print_text(out, ",\"meaning\":", first->meaning);
        fputc('}', out);
    }
}

/* A switch has one expression, which matches whatever any of the option's does. */
static void print_alternatives(FILE *out, const char *before, struct text_list list)
{
    AUTO_VEC VEC(char) all = {0};

    for (size_t i = 0; i < list.count; i++) {
        vec_append(&all, "|", i > 0);
        vec_append(&all, list.items[i], strlen(list.items[i]));
    }
    vec_push(&all, '\0');
    AUTO_FREE char *safe = text_safe(all.items);

    print_text(out, before, safe);
}

static void print_data(FILE *out, const struct selection *selection, struct sections *sections)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;

    fprintf(out,
            "{\"version\":\"" MEMSCOPE_VERSION
            "\",\"isDiff\":%s,\"isSampled\":%s,\"duration\":%" PRIu64
            ",\"kind\":\"%s\",\"metric\":%d,\"sizes\":%s,\"types\":%s,\"marks\":[",
            truth(profile->is_diff), truth(profile->sample_bytes), profile->duration_ns,
            memory_kind_names[selection->kind], options->metric, truth(options->sizes),
            truth(options->types));
    vec_each (mark, &profile->marks) {
        print_raw_text(out, mark == profile->marks.items ? "[" : ",[", profile, mark->name);
        fprintf(out, ",%" PRIu64 "]", mark->time_ns);
    }
    print_alternatives(out, "],\n\"trim\":{\"from\":", options->from);
    print_alternatives(out, ",\"skip\":", options->skip);
    print_text(out, ",\"own\":", options->own ? "on" : "");
    fputs("},\n\"metricTable\":[", out);
    print_metric_table(out);
    fputs("],\n\"scan\":", out);
    html_print_scan(out, selection);
    fputs(",\n\"kinds\":[", out);
    for (size_t i = 0; i < sections->count; i++) {
        fputs(i ? ",\n" : "", out);
        print_kind(out, &sections->items[i]);
    }
    fputs("]}", out);
}

/* For a reader that runs no scripts, as a bug tracker's preview. */
static void print_fallback(FILE *out, const struct selection *selection)
{
    AUTO_SUMMARY struct summary summary = summary_of(selection);

    fputs("<pre id=\"fallback\">", out);
    vec_each (line, &summary.lines) {
        fprintf(out, "%-12s", line->label);
        markup_print(out, line->text);
        fputc('\n', out);
    }
    vec_each (warning, &summary.warnings) {
        fprintf(out, "%-12s", "Warning");
        markup_print(out, *warning);
        fputc('\n', out);
    }
    fputs("\nThe graphs need JavaScript: save this file, and open it in a browser.</pre>\n", out);
}

int view_html(FILE *out, FILE *warnings, const struct profile *profile,
              const struct view_options *options, struct error *err)
{
    struct view_options first = *options;

    if (choose_first_view(profile, &first, err) < 0)
        return -1;
    AUTO_SELECTION struct selection *selection = selection_create(profile, &first, err);
    CLEANUP(sections_deinit) struct sections sections = {0};

    if (!selection || sections_init(&sections, selection, err) < 0)
        return -1;
    summary_warn(warnings, selection);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>memscope</title>\n<style>\n",
          out);
    asset_print(out, ASSET_PAGE_STYLE);
    fputs("</style>\n", out);
    print_fallback(out, selection);
    asset_print(out, ASSET_PAGE_BODY);
    fputs("<script type=\"application/json\" id=\"data\">", out);
    print_data(out, selection, &sections);
    fputs("</script>\n<script>\n", out);
    asset_print(out, ASSET_PAGE_SCRIPT);
    fputs("</script>\n</html>\n", out);
    return 0;
}
