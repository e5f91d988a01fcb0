#include <inttypes.h>

#include "base/text.h"
#include "endpoint/pages.h"
#include "profile/metric.h"

/* These have a series for each kind of memory. None has one for each stack: that is for pprof. */
static const struct {
    enum metric metric;
    const char *name, *help;
} totals[] = {
    {METRIC_LIVE, "live_bytes", "Bytes that were allocated since the start, and are still held."},
    {METRIC_LIVE_COUNT, "live_blocks", "Blocks that are still held."},
    {METRIC_PEAK, "peak_bytes", "The most bytes held at one time; with --every, in this period."},
    {METRIC_ALLOC, "allocated_bytes_total", "Bytes allocated since the start."},
    {METRIC_ALLOC_COUNT, "allocations_total", "Blocks allocated since the start."},
    {METRIC_TEMPORARY, "temporary_allocations_total",
     "Blocks freed before their thread's next allocation."},
};

static void declare(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP memscope_%s %s\n# TYPE memscope_%s %s\n", name, help, name,
            strstr(name, "_total") ? "counter" : "gauge");
}

static void write_gauge(FILE *out, const char *name, const char *help, int64_t value)
{
    declare(out, name, help);
    fprintf(out, "memscope_%s %" PRId64 "\n", name, value);
}

/* A value must be UTF-8, with its quotes and backslashes escaped. */
static void write_labelled(FILE *out, const char *name, const char *label, const char *text,
                           int64_t value)
{
    AUTO_FREE char *safe = text_safe(text);

    fprintf(out, "memscope_%s{%s=\"", name, label);
    for (const char *next = safe; *next; next++)
        fprintf(out, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    fprintf(out, "\"} %" PRId64 "\n", value);
}

int prometheus_write(FILE *out, const struct profile *profile,
                     struct error *err __attribute__((unused)))
{
    struct metrics sums[KIND_COUNT] = {0};

    vec_each (sample, &profile->samples)
        metrics_add(&sums[profile->stacks.items[sample->stack].kind], &sample->metrics);
    for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
        declare(out, totals[i].name, totals[i].help);
        for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++)
            if (profile->kinds >> kind & 1)
                write_labelled(out, totals[i].name, "kind", memory_kind_names[kind],
                               metric_value(totals[i].metric, &sums[kind]));
    }
    if (profile->resident_bytes)
        write_gauge(out, "resident_bytes", "The target's resident size.", profile->resident_bytes);
    if (profile->resident_peak_bytes)
        write_gauge(out, "resident_peak_bytes", "The high-water mark of the resident size.",
                    profile->resident_peak_bytes);
    write_gauge(out, "sample_bytes", "--sample-bytes, or 0 if every block is counted.",
                profile->sample_bytes);
    declare(out, "losses_total", "What the other figures leave out, by cause.");
    vec_each (loss, &profile->losses)
        write_labelled(out, "losses_total", "loss", profile_text(profile, loss->key), loss->count);
    declare(out, "info", "The service that is recorded.");
    write_labelled(out, "info", "service", profile_text(profile, profile->service), 1);
    return 0;
}
