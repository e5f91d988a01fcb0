#include "views/text/summary.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/location.h"
#include "views/model/bounds.h"
#include "views/model/numbers.h"
#include "views/model/scan_parts.h"

/* Standard deviations that cover 19 cases in 20. */
#define DEVIATIONS 1.96

/* Both take `text` over. */
static void add_line(struct summary *summary, const char *label, char *text)
{
    vec_push(&summary->lines, {label, text_safe(text)});
    free(text);
}

static void add_warning(struct summary *summary, char *text)
{
    vec_push(&summary->warnings, text_safe(text));
    free(text);
}

static void add_amount(struct summary *summary, const struct profile *profile, const char *label,
                       struct amount amount, const char *tail)
{
    AUTO_FREE char *text = format_amount(profile, amount);

    add_line(summary, label, xasprintf("%s%s", text, tail));
}

/* As `table process` has them: those that allocated, and one for each pid and name. */
static size_t count_processes(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct pool seen = {0};
    size_t count = 0;

    vec_each (sample, &profile->samples) {
        uint32_t process = profile->stacks.items[sample->stack].process;
        bool added = false;

        if (selection_has_stack(selection, sample->stack) && !metrics_are_zero(&sample->metrics))
            pool_add(&seen, &profile->processes.items[process], sizeof(struct profile_process),
                     &added);
        count += added;
    }
    pool_deinit(&seen);
    return count;
}

static void add_origin(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    time_t seconds = profile->start_unix_ns / (int64_t)NS_PER_SECOND;
    char date[64] = "";
    struct tm utc;

    if (profile->command)
        add_line(summary, "Command", xstrdup(profile_text(profile, profile->command)));
    if (!strstr(profile_text(profile, profile->command), profile_text(profile, profile->service)))
        add_line(summary, "Service", xstrdup(profile_text(profile, profile->service)));
    if (profile->is_diff) {
        add_line(summary, "Diff",
                 xstrdup(profile->name ? profile_text(profile, profile->name)
                                       : "the second profile minus the first"));
        return;
    }
    if (seconds && gmtime_r(&seconds, &utc))
        strftime(date, sizeof(date), "%F %T UTC", &utc);
    AUTO_FREE char *origin = xasprintf(
        "%s%s%s%s%s", date, profile->host ? " on " : "", profile_text(profile, profile->host),
        profile->source ? ", source " : "", profile_text(profile, profile->source));

    if (profile->duration_ns)
        add_line(summary, "Window",
                 xasprintf("%s%s%s", format_duration(profile->duration_ns).text,
                           *date ? " from " : "", origin));
    else if (*date)
        add_line(summary, "Taken", TAKE(origin));
    size_t processes = profile->processes.count > 1 ? count_processes(selection) : 0;

    if (processes > 1)
        add_line(summary, "Processes",
                 xasprintf("%s; see `table process`, --by-process and --process",
                           format_count(processes, false).text));
}

static void add_ending(struct summary *summary, const struct profile *profile)
{
    struct profile_ending ended = profile->ended;
    const char *signal = sigabbrev_np(ended.number);
    AUTO_FREE char *name = signal ? xasprintf(" (SIG%s)", signal) : xstrdup("");

    if (ended.how == ENDED_BY_EXIT && ended.number)
        add_line(summary, "Ended", xasprintf("with status %d", ended.number));
    if (ended.how == ENDED_BY_SIGNAL && !ended.number)
        add_line(summary, "Ended", xstrdup("with no call to exit, as when it is killed"));
    else if (ended.how == ENDED_BY_SIGNAL)
        add_line(summary, "Ended",
                 xasprintf("by signal %d%s%s", ended.number, name,
                           ended.out_of_memory ? ": the kernel ran out of memory for it" : ""));
    if (profile->left_running)
        add_line(summary, "Running",
                 xasprintf("%s outlived the target", profile_text(profile, profile->left_running)));
}

/* Of a metric that not every profile has. */
static bool is_worth_a_line(const struct selection *selection, enum metric metric)
{
    const struct profile *profile = selection->profile;

    if (metric != metric_first(metric) || !profile_has_metric(profile, metric))
        return false;
    if (metric_is_of_scan(metric))
        return false; /* add_scan() has them */
    if (metric == metric_first(selection->options->metric) ||
        (metric_table[metric].on_request && metric != METRIC_GROWTH))
        return true;
    return metric_value(metric, &selection->totals[selection->kind]) &&
           !(metric == METRIC_AT_EXIT && profile->live_is_left);
}

static void add_totals(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct metrics *total = &selection->totals[selection->kind];
    uint64_t older = selection->options->older_ns, peak = profile->peak_time_ns[selection->kind];
    AUTO_FREE char *age = xasprintf(" older than %s", format_duration(older).text);
    AUTO_FREE char *live =
        selection->options->has_when
            ? xasprintf(", at %s", format_duration(selection->when_ns).text)
            : xasprintf("%s%s", older ? age : "", profile->live_is_left ? ", left at exit" : "");
    AUTO_FREE char *when = xasprintf(", at %s", format_duration(peak).text);
    AUTO_FREE char *temporary =
        xasprintf(", %s temporary", format_count(total->temporary, profile->is_diff).text);

    add_line(summary, "Kind", xstrdup(memory_kind_names[selection->kind]));
    if (profile_has_metric(profile, METRIC_LIVE))
        add_amount(summary, profile, "Live", total->live, live);
    if (profile_has_metric(profile, METRIC_PEAK))
        add_amount(summary, profile, "Peak", total->peak, peak ? when : "");
    if (profile_has_metric(profile, METRIC_ALLOC))
        add_amount(summary, profile, "Allocated", total->alloc,
                   profile_has_metric(profile, METRIC_TEMPORARY) ? temporary : "");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_table[metric].lack & LACKS_LATER_METRICS && is_worth_a_line(selection, metric))
            add_amount(summary, profile, metric_table[metric].title, metric_amount(metric, total),
                       "");
}

static void add_scan(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct metrics *total = &selection->totals[selection->kind];
    bool sign = profile->is_diff;
    AUTO_FREE char *scan = describe_scans(selection);

    if (selection->kind != KIND_HEAP)
        return;
    AUTO_FREE char *indirect =
        xasprintf(", %s of it indirectly", format_size(total->indirect.bytes, sign).text);
    AUTO_FREE char *pinned =
        xasprintf(", which pin %s of free heap", format_size(total->pinned, sign).text);

    if (profile_has_metric(profile, METRIC_LEAKED) && !scan) {
        add_line(summary, "Leaked", xstrdup("not known, since no process was scanned"));
    } else if (profile_has_metric(profile, METRIC_LEAKED)) {
        add_amount(summary, profile, "Leaked", total->leaked,
                   total->indirect.count ? indirect : "");
        add_line(summary, "In memory",
                 xasprintf("%s of the live blocks%s", format_size(total->resident, sign).text,
                           profile_has_metric(profile, METRIC_PINNED) ? pinned : ""));
    }
    if (scan)
        add_line(summary, "Scan", TAKE(scan));
}

static void add_own_peak(struct summary *summary, const struct selection *selection)
{
    bool sign = selection->profile->is_diff;
    struct bounds own = bounds_of(selection, METRIC_PEAK);
    struct number_text least = format_size(own.least, sign), most = format_size(own.most, sign);
    bool is_range = strcmp(least.text, most.text) != 0;

    add_line(summary, "Own peak",
             xasprintf("%s%s%s, when the chosen stacks held their most; Peak and the views show "
                       "their part of the overall peak",
                       least.text, is_range ? " to " : "", is_range ? most.text : ""));
}

static void add_filters(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;

    if (options->focus.count || options->from.count || options->ignore.count ||
        options->processes.count)
        add_amount(summary, profile, "Left out",
                   metric_amount(options->metric, &selection->left_out), "");
    if (options->suppress.count)
        add_amount(summary, profile, "Suppressed",
                   metric_amount(options->metric, &selection->suppressed), "");
    if (selection_is_partial(selection) && profile_has_metric(profile, METRIC_PEAK))
        add_own_peak(summary, selection);
}

static void add_other_kinds(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    bool sign = profile->is_diff;

    for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct metrics *total = &selection->totals[kind];

        if (kind == selection->kind || !(profile->kinds & 1U << kind))
            continue;
        add_line(summary, "Other kind",
                 metrics_are_zero(total)
                     ? xasprintf("%s: %s", memory_kind_names[kind], sign ? "no change" : "none")
                     : xasprintf("%s: %s live, %s peak, %s allocated", memory_kind_names[kind],
                                 format_size(total->live.bytes, sign).text,
                                 format_size(total->peak.bytes, sign).text,
                                 format_size(total->alloc.bytes, sign).text));
    }
}

static void add_resident(struct summary *summary, const struct profile *profile)
{
    bool sign = profile->is_diff;
    int64_t tracked = 0;

    vec_each (sample, &profile->samples)
        tracked += sample->metrics.live.bytes;
    AUTO_FREE char *last =
        xasprintf("%s when last seen, beside %s tracked and live",
                  format_size(profile->resident_bytes, sign).text, format_size(tracked, sign).text);

    if (profile_has_resident_peak(profile))
        add_line(
            summary, "Resident",
            xasprintf("%s at its peak%s%s", format_size(profile->resident_peak_bytes, sign).text,
                      profile->resident_bytes ? "; " : "", profile->resident_bytes ? last : ""));
    else if (profile->resident_bytes)
        add_line(summary, "Resident", TAKE(last));
}

/* Catches memory that came by a way that no probe knows, and so is in no loss either. */
static void add_untracked(struct summary *summary, const struct profile *profile)
{
    enum {
        BLOCK_OVERHEAD = 32,         /* an allocator's header and rounding */
        PROCESS_OVERHEAD = 1 << 20,  /* relocated data, and an allocator's own tables */
        GENERAL_OVERHEAD = 16 << 20, /* the main stack, and huge pages that are partly used */
        UNSAMPLED_PERIODS = 9,
    };
    struct amount seen = {0};

    if (profile->sample_every > 1 || profile->min_size || profile->max_size || profile->scans.count)
        return;
    vec_each (sample, &profile->samples)
        amount_add(&seen, sample->metrics.peak);
    /* Half as much again is left for fragmentation. */
    double explained =
        1.5 * (MAX(seen.bytes, profile->peak_ceiling) + (double)seen.count * BLOCK_OVERHEAD) +
        (double)profile->processes.count * PROCESS_OVERHEAD + GENERAL_OVERHEAD +
        (double)profile->sample_bytes * UNSAMPLED_PERIODS;

    if (profile->resident_growth <= explained)
        return;
    add_line(summary, "Untracked",
             xasprintf("resident memory grew by %s, which is %s more than the window saw "
                       "allocated; look for large static data, memory from before the window, or "
                       "an allocator to name with --allocator",
                       format_size(profile->resident_growth, false).text,
                       format_size(profile->resident_growth - seen.bytes, false).text));
}

static int64_t sampling_margin(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    enum metric metric = selection->options->metric;
    __int128 variance = 0; /* an integer, so that the order of the samples does not matter */

    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);
        int64_t value = metric_value(metric, &metrics);

        if (selection_has_stack(selection, sample->stack))
            variance += (__int128)fmin(sample_variance(profile, sample, metric, value), 1e28);
    }
    return llround(DEVIATIONS * sqrt((double)variance));
}

static void warn_of_sampling(struct summary *summary, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    enum metric metric = selection->options->metric;
    int64_t total = llabs(metric_value(metric, &selection->totals[selection->kind]));
    double tenth = 100 * DEVIATIONS * DEVIATIONS * (double)profile->sample_bytes;

    summary->margin = sampling_margin(selection);
    AUTO_FREE char *of_total =
        xasprintf("the total is within %s (%s) of the truth, and ",
                  metric_is_bytes(metric) ? format_size(summary->margin, false).text
                                          : format_count(summary->margin, false).text,
                  format_share(summary->margin, total, false).text);

    add_warning(summary,
                xasprintf("sampled once per %s, so amounts are estimates: 19 times in 20, "
                          "%san amount above %s is within 10%%",
                          format_size(profile->sample_bytes, false).text, total ? of_total : "",
                          format_size(fmin(tenth, 1e18), false).text));
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct summary warnings_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct summary summary = {0};

    vec_each (loss, &profile->losses)
        add_warning(&summary, loss_describe(format_count(loss->count, false).text,
                                            profile_text(profile, loss->what),
                                            profile_text(profile, loss->remedy)));
    vec_sort(&summary.warnings, compare_texts);
    if (profile->sample_bytes)
        warn_of_sampling(&summary, selection);
    if (profile->sample_every > 1)
        add_warning(&summary, xasprintf("sampled: about 1 allocation in %s was kept (-s), and "
                                        "amounts are not scaled; a count of 400 is within 10%% of "
                                        "its share, 19 times in 20",
                                        format_count(profile->sample_every, false).text));
    summary.exact = !summary.warnings.count && selection->kind != KIND_SLAB;
    if (profile->nameless == NAMELESS_UNMATCHED)
        add_warning(&summary, xstrdup("one of the two profiles was saved by an older version, so "
                                      "their nameless frames cannot be matched by function: each "
                                      "call is a frame here; record both anew"));
    return summary;
}

char *summary_sizes(const struct profile *profile)
{
    struct number_text least = format_count(profile->min_size, false);

    if (profile->max_size)
        return xasprintf("blocks of %s B to %s B", least.text,
                         format_count(profile->max_size, false).text);
    return profile->min_size ? xasprintf("blocks of %s B or more", least.text) : NULL;
}

/* What the kind cannot have, or has too much of, though nothing was lost; or NULL. */
static const char *note_on_kind(const struct selection *selection)
{
    const struct profile *profile = selection->profile;

    if (selection->kind == KIND_MMAP && !strcmp(profile_text(profile, profile->source), "preload"))
        return "of the mappings that libc makes for itself, as for locales and its cache of "
               "threads' stacks, only running threads' stacks are seen; --source bpf sees all, and "
               "raw system calls too";
    return selection->kind == KIND_SLAB
               ? "the kernel hides some slab frees, so live amounts can be too high"
               : NULL;
}

struct summary summary_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct summary summary = warnings_of(selection);
    AUTO_FREE char *sizes = summary_sizes(profile);
    char *debug_problem = profile_debug_problem(profile);

    add_origin(&summary, selection);
    add_ending(&summary, profile);
    add_totals(&summary, selection);
    add_scan(&summary, selection);
    add_filters(&summary, selection);
    add_other_kinds(&summary, selection);
    if (selection->kind <= KIND_MMAP) {
        add_resident(&summary, profile);
        add_untracked(&summary, profile);
    }
    if (sizes)
        add_line(&summary, "Sizes", xasprintf("only %s were recorded", sizes));
    if (debug_problem)
        add_line(&summary, "Note", debug_problem);
    if (note_on_kind(selection))
        add_line(&summary, "Note", xstrdup(note_on_kind(selection)));
    return summary;
}

void summary_deinit(struct summary *summary)
{
    vec_each (line, &summary->lines)
        free(line->text);
    vec_each (warning, &summary->warnings)
        free(*warning);
    vec_deinit(&summary->lines);
    vec_deinit(&summary->warnings);
}

void summary_warn(FILE *out, const struct selection *selection)
{
    AUTO_SUMMARY struct summary summary = warnings_of(selection);

    vec_each (warning, &summary.warnings)
        fprintf(out, "memscope: warning: %s\n", *warning);
    if (selection->kind == KIND_MMAP && note_on_kind(selection))
        fprintf(out, "memscope: note: %s\n", note_on_kind(selection));
}

char *summary_subject(const struct selection *selection)
{
    const char *words = metric_table[selection->options->metric].subject;
    const char *kind = strstr(words, "KIND");
    bool has_when = selection->options->has_when && metric_is_live(selection->options->metric);

    return xasprintf("%s%.*s%s%s%s%s", selection->profile->is_diff ? "change in " : "",
                     (int)(kind - words), words, memory_kind_names[selection->kind],
                     kind + strlen("KIND"), has_when ? " at " : "",
                     has_when ? format_duration(selection->when_ns).text : "");
}
