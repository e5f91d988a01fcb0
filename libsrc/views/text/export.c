/* The views for programs: folded stacks and JSON. */
#include "views/views.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/stack_set.h"
#include "views/text/escape.h"
#include "views/text/summary.h"

static struct stack_set *exported_stacks(const struct selection *selection, unsigned flags)
{
    struct stack_set *set = stack_set_create(selection, flags);

    if (selection->options->has_min_percent && selection->options->min_percent > 0)
        stack_set_prune(set, selection->options->min_percent);
    return set;
}

static const char *frame_name(const struct stack_set *set, const struct merged_stack *stack,
                              uint32_t level)
{
    return set->frames.items[stack_frame(set, stack, level)].name;
}

/* 0 ends a line, and so sorts before every longer one. */
static int after_frame(const struct merged_stack *stack, uint32_t level)
{
    return level + 1 < stack->depth ? ';' : 0;
}

/* The order of the finished lines, byte by byte, without building them. */
static int compare_lines(const void *left, const void *right, void *set)
{
    const struct merged_stack *a = left, *b = right;
    uint32_t level = 0;

    while (level + 1 < MIN(a->depth, b->depth) &&
           stack_frame(set, a, level) == stack_frame(set, b, level))
        level++;
    const unsigned char *a_name = (const unsigned char *)frame_name(set, a, level);
    const unsigned char *b_name = (const unsigned char *)frame_name(set, b, level);

    for (; *a_name && *a_name == *b_name; a_name++)
        b_name++;
    return COMPARE(*a_name ?: after_frame(a, level), *b_name ?: after_frame(b, level));
}

int view_folded(FILE *out, FILE *warnings, const struct profile *profile,
                const struct view_options *options, struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);

    if (!selection)
        return -1;
    AUTO_STACK_SET struct stack_set *set = exported_stacks(selection, STACKS_NO_SEMICOLONS);

    if (set->stacks.count)
        qsort_r(set->stacks.items, set->stacks.count, sizeof(*set->stacks.items), compare_lines,
                set);
    vec_each (stack, &set->stacks) {
        int64_t value = metric_value(options->metric, &stack->metrics);

        if (!value)
            continue;
        for (uint32_t level = 0; level < stack->depth; level++) {
            fputs_unlocked(frame_name(set, stack, level), out);
            fputc_unlocked(level + 1 < stack->depth ? ';' : ' ', out);
        }
        fprintf(out, "%" PRId64 "\n", value);
    }
    summary_warn(warnings, selection);
    return 0;
}

static void print_metrics(FILE *out, const struct profile *profile, const struct metrics *metrics)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        fprintf(out, "%s\"%s\": ", metric ? ", " : "", metric_names[metric]);
        if (profile_has_metric(profile, metric))
            fprintf(out, "%" PRId64, metric_value(metric, metrics));
        else
            fputs("null", out);
    }
}

static void print_text(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    json_print_text(out, safe);
}

static int compare_losses(const void *a, const void *b, void *profile)
{
    return strcmp(profile_text(profile, ((const struct profile_loss *)a)->key),
                  profile_text(profile, ((const struct profile_loss *)b)->key));
}

static void print_losses(FILE *out, const struct profile *profile)
{
    size_t count = profile->losses.count;
    AUTO_FREE struct profile_loss *losses = xmemdup(profile->losses.items, count * sizeof(*losses));

    qsort_r(losses, count, sizeof(*losses), compare_losses, (void *)profile);
    fputs("  \"losses\": {", out);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && losses[i + 1].key == losses[i].key) {
            losses[i + 1].count += losses[i].count;
            continue;
        }
        print_text(out, profile_text(profile, losses[i].key));
        fprintf(out, ": %" PRId64 "%s", losses[i].count, i + 1 < count ? ", " : "");
    }
    fputs("},\n", out);
}

static void print_accuracy(FILE *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_SUMMARY struct summary summary = summary_of(selection);

    fprintf(out, "  \"exact\": %s,\n", summary.exact ? "true" : "false");
    print_losses(out, profile);
    if (profile->sample_bytes)
        fprintf(out, "  \"sampling\": {\"bytes\": %" PRIu64 ", \"margin\": %" PRId64 "},\n",
                profile->sample_bytes, summary.margin);
    else if (profile->sample_every > 1)
        fprintf(out, "  \"sampling\": {\"every\": %" PRIu64 "},\n", profile->sample_every);
    else
        fputs("  \"sampling\": null,\n", out);
    fputs("  \"warnings\": [", out);
    vec_each (warning, &summary.warnings) {
        fputs(warning == summary.warnings.items ? "" : ", ", out);
        json_print_text(out, *warning);
    }
    fputs("],\n", out);
}

static void print_ending(FILE *out, struct profile_ending ended)
{
    if (ended.how == ENDED_BY_EXIT)
        fprintf(out, "  \"ended\": {\"status\": %d},\n", ended.number);
    else if (ended.how == ENDED_BY_SIGNAL && !ended.number)
        fputs("  \"ended\": {\"signal\": null, \"oom\": false},\n", out);
    else if (ended.how == ENDED_BY_SIGNAL)
        fprintf(out, "  \"ended\": {\"signal\": %d, \"oom\": %s},\n", ended.number,
                ended.out_of_memory ? "true" : "false");
    else
        fputs("  \"ended\": null,\n", out);
}

static void print_totals(FILE *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const char *separator = "";

    fputs("  \"command\": ", out);
    print_text(out, profile_text(profile, profile->command));
    fputs(",\n  \"source\": ", out);
    if (profile->source)
        print_text(out, profile_text(profile, profile->source));
    else
        fputs("null", out);
    fputs(",\n  \"host\": ", out);
    print_text(out, profile_text(profile, profile->host));
    fprintf(out, ",\n  \"start_unix_ns\": %" PRId64 ",\n", profile->start_unix_ns);
    fprintf(out, "  \"duration_ns\": %" PRIu64 ",\n", profile->duration_ns);
    fprintf(out, "  \"resident_bytes\": %" PRId64 ",\n", profile->resident_bytes);
    if (profile_has_resident_peak(profile))
        fprintf(out, "  \"resident_peak_bytes\": %" PRId64 ",\n", profile->resident_peak_bytes);
    else
        fputs("  \"resident_peak_bytes\": null,\n", out);
    print_ending(out, profile->ended);
    fprintf(out, "  \"diff\": %s,\n", profile->is_diff ? "true" : "false");
    fprintf(out, "  \"kind\": \"%s\",\n", memory_kind_names[selection->kind]);
    fprintf(out, "  \"metric\": \"%s\",\n", metric_names[selection->options->metric]);
    if (selection->options->has_when)
        fprintf(out, "  \"when_ns\": %" PRIu64 ",\n", selection->when_ns);
    fputs("  \"totals\": {", out);
    print_metrics(out, profile, &selection->totals[selection->kind]);
    fputs("},\n  \"kinds\": {", out);
    for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!(profile->kinds & 1U << kind))
            continue;
        fprintf(out, "%s\n    \"%s\": {", separator, memory_kind_names[kind]);
        print_metrics(out, profile, &selection->totals[kind]);
        fputc('}', out);
        separator = ",";
    }
    fputs("\n  },\n", out);
}

static void print_stacks(FILE *out, const struct selection *selection)
{
    AUTO_STACK_SET struct stack_set *set = exported_stacks(selection, STACKS_ANY_METRIC);
    const char *separator = "";

    fputs("  \"stacks\": [", out);
    vec_each (stack, &set->stacks) {
        if (metrics_are_zero(&stack->metrics))
            continue;
        fprintf(out, "%s\n    {\"frames\": [", separator);
        for (uint32_t level = 0; level < stack->depth; level++) {
            fputs(level ? ", " : "", out);
            json_print_text(out, frame_name(set, stack, level));
        }
        fputs("], ", out);
        print_metrics(out, selection->profile, &stack->metrics);
        fputc('}', out);
        separator = ",";
    }
    fputs("\n  ]\n", out);
}

int view_json(FILE *out, FILE *warnings, const struct profile *profile,
              const struct view_options *options, struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);

    if (!selection)
        return -1;
    fputs("{\n", out);
    print_accuracy(out, selection);
    print_totals(out, selection);
    print_stacks(out, selection);
    fputs("}\n", out);
    summary_warn(warnings, selection);
    return 0;
}
