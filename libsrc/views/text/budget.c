#include "views/text/budget.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/bounds.h"
#include "views/model/filter.h"
#include "views/model/numbers.h"
#include "views/text/summary.h"

const char *const comparison_names[COMPARISON_COUNT] = {"<", "<=", "==", ">=", ">"};
const char *const budget_subject_names[METRIC_COUNT + 1] = {
    METRIC_TABLE(METRIC_NAME) "resident-peak"};

/* What a loss can change. */
enum reach {
    CHANGES_TOTALS = 1,
    CHANGES_STACKS = 2, /* and so a total under a filter on stacks */
    CHANGES_OWNERS = 4, /* which process has a block, and so a total under --process */
    CHANGES_RESIDENT = 8,
    CHANGES_SCAN = 16,  /* the metrics that only a scan gives */
    CHANGES_PAGES = 32, /* the totals of the kind `page` alone */
    CHANGES_SLAB = 64,
};

/* A loss that is not listed, such as `children` or a later version's, can change anything. */
static unsigned reach_of(const char *key)
{
    static const struct {
        const char *key;
        unsigned reach;
    } losses[] = {
        {"pointers", 0},
        {"truncated", CHANGES_STACKS},
        {"unwinding", CHANGES_STACKS},
        {"stacks", CHANGES_STACKS},
        {"stack-events", CHANGES_STACKS | CHANGES_OWNERS},
        {"retired", CHANGES_STACKS},
        {"python-frames", CHANGES_STACKS},
        {"blocks", CHANGES_TOTALS},
        {"inserts", CHANGES_TOTALS},
        {"events", CHANGES_TOTALS | CHANGES_RESIDENT},
        {"bulk-pages", CHANGES_PAGES},
        {"split-pages", CHANGES_PAGES},
        {"bulk-slab", CHANGES_SLAB},
        {"threads", CHANGES_TOTALS},
        {"missed-frees", CHANGES_TOTALS},
        {"unreadable", CHANGES_TOTALS},
        {"late-attach", CHANGES_TOTALS},
        {"series-gaps", CHANGES_TOTALS},
        {"series-windows", CHANGES_TOTALS},
        {"unscanned", CHANGES_SCAN},
    };

    for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
        if (strcmp(key, losses[i].key) == 0)
            return losses[i].reach;
    return ~0U;
}

static bool holds_for(const struct budget *budget, int64_t total)
{
    const bool results[COMPARISON_COUNT] = {
        [COMPARE_LESS] = (total < budget->limit),   [COMPARE_AT_MOST] = (total <= budget->limit),
        [COMPARE_EQUAL] = (total == budget->limit), [COMPARE_AT_LEAST] = (total >= budget->limit),
        [COMPARE_MORE] = (total > budget->limit),
    };

    return results[budget->comparison];
}

/* The kernel hides some slab frees, so what was really held may be anything down to 0. */
static bool relies_on_slab_frees(const struct budget *budget, const struct selection *selection)
{
    if (selection->kind != KIND_SLAB || budget->subject == BUDGET_RESIDENT_PEAK)
        return false;
    enum metric metric = metric_first(budget->subject);

    return (metric == METRIC_LIVE || metric == METRIC_PEAK || metric == METRIC_GROWTH) &&
           !holds_for(budget, 0);
}

/* Why no bound can be trusted, or NULL. The caller frees it. */
static char *find_flaw(const struct budget *budget, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct view_options *options = selection->options;
    bool is_of_scan = budget->subject != BUDGET_RESIDENT_PEAK && metric_is_of_scan(budget->subject);
    unsigned relied_on =
        (is_of_scan ? CHANGES_SCAN : 0) |
        (budget->subject == BUDGET_RESIDENT_PEAK ? CHANGES_RESIDENT : CHANGES_TOTALS) |
        (selection->kind == KIND_PAGE ? CHANGES_PAGES : 0) |
        (selection->kind == KIND_SLAB ? CHANGES_SLAB : 0) |
        (filter_is_asked(options) ? CHANGES_STACKS : 0) |
        (options->processes.count ? CHANGES_OWNERS : 0);

    vec_each (loss, &profile->losses) {
        AUTO_FREE char *key = text_safe(profile_text(profile, loss->key));
        unsigned reach = reach_of(key) & relied_on;

        if (reach)
            return xasprintf("data was lost (%s)%s", key,
                             reach == CHANGES_STACKS ? ", and a filter needs whole stacks" : "");
    }
    if (profile->sample_every > 1 && relied_on & CHANGES_TOTALS)
        return xstrdup("-s left allocations out; record without it");
    if (relies_on_slab_frees(budget, selection))
        return xstrdup("the kernel hides some slab frees, so that can be too high");
    return NULL;
}

/* Each comparison holds on one stretch of numbers, so the two ends decide. */
static bool is_proved(const struct budget *budget, struct bounds bounds)
{
    return holds_for(budget, bounds.least) && holds_for(budget, bounds.most);
}

static bool is_possible(const struct budget *budget, struct bounds bounds)
{
    return holds_for(budget, bounds.least) || holds_for(budget, bounds.most) ||
           (bounds.least < budget->limit && budget->limit < bounds.most);
}

static char *describe_number(const struct budget *budget, int64_t number)
{
    bool is_bytes = budget->subject == BUDGET_RESIDENT_PEAK || metric_is_bytes(budget->subject);

    if (is_bytes && llabs(number) >= 1024)
        return xasprintf("%" PRId64 " (%s)", number, format_size(number, false).text);
    return xasprintf("%" PRId64, number);
}

/* That of the arenas of the profile's Python, or 0 if it has none, or the kind is not the heap. */
static uint64_t python_arena_size(const struct selection *selection)
{
    const uint64_t from_3_10 = 1 << 20, before = 256 << 10;
    const struct profile *profile = selection->profile;
    uint64_t size = 0;

    if (selection->kind != KIND_HEAP)
        return 0;
    vec_each (module, &profile->modules) {
        const char *path = profile_text(profile, module->path);

        if (!fnmatch("*/?(lib)python@(2.7|3.[0-9])?(m)?(.so*)", path, FNM_EXTMATCH))
            size = size ?: before;
        else if (strcmp(path, PYTHON_PATH) == 0)
            size = from_3_10;
    }
    return size;
}

/*
 * All stacks' arenas count, since any code may fill one that other code has mapped. A sweep may
 * have left only a range of sizes.
 */
static int64_t python_arena_bytes(const struct selection *selection, enum metric metric)
{
    uint64_t size = python_arena_size(selection);
    const struct profile *profile = selection->profile;
    int64_t sum = 0;

    if (!size)
        return 0;
    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);

        if (profile->stacks.items[sample->stack].kind != KIND_MMAP || sample->min_size > size ||
            sample->max_size < size)
            continue;
        if (metric_first(metric) == METRIC_PEAK && !profile->is_diff)
            sum += MAX(sample->own_peak_most.bytes, metrics.peak.bytes);
        else
            sum += metric_value(metric_first(metric), &metrics);
    }
    return MAX(sum, 0);
}

/* Why the budget may not hold for Python's small objects too, or NULL. The caller frees it. */
static char *find_python_flaw(const struct budget *budget, const struct selection *selection,
                              struct bounds bounds)
{
    const int64_t smallest_object = 16;
    int64_t bytes = budget->subject == BUDGET_RESIDENT_PEAK
                        ? 0
                        : python_arena_bytes(selection, budget->subject);

    if (!bytes)
        return NULL;
    bounds.most += metric_is_bytes(budget->subject) ? bytes : bytes / smallest_object;
    if (is_proved(budget, bounds))
        return NULL;
    return xasprintf(
        "that leaves out Python's small objects, in arenas of %s; %s",
        format_size(bytes, false).text,
        selection->profile->omits_python_objects
            ? "add --python-objects to count them"
            : "-X dev, PYTHONMALLOC or a cleared environment may have undone --python-objects");
}

static char *describe_bounds(const struct budget *budget, const struct selection *selection,
                             struct bounds bounds)
{
    const char *name = budget_subject_names[budget->subject];
    AUTO_FREE char *least = describe_number(budget, bounds.least);
    AUTO_FREE char *most = describe_number(budget, bounds.most);
    AUTO_FREE char *range = bounds.least == bounds.most
                                ? xasprintf("%s is %s", name, least)
                                : xasprintf("%s is between %s and %s", name, least, most);

    if (budget->subject == BUDGET_RESIDENT_PEAK)
        return TAKE(range);
    bool is_own = metric_first(budget->subject) == METRIC_PEAK && selection_is_partial(selection);
    AUTO_FREE char *sizes = summary_sizes(selection->profile);

    return xasprintf("%s%s%s%s", range,
                     is_own ? " for the chosen stacks, at their own highest" : "",
                     sizes ? ", counting only " : "", sizes ?: "");
}

int budget_set_options(const struct budget *budget, struct view_options *options, struct error *err)
{
    if (budget->subject != BUDGET_RESIDENT_PEAK)
        options->metric = budget->subject;
    else if (filter_is_asked(options) || options->processes.count || options->older_ns ||
             options->has_when || options->has_kind)
        return fail(err, "resident-peak is about all the memory of all the processes, so it takes "
                         "no filter; leave the options out, or check peak");
    return 0;
}

static int find_bounds(const struct budget *budget, const struct selection *selection,
                       struct bounds *bounds, struct error *err)
{
    const struct profile *profile = selection->profile;

    if (budget->subject != BUDGET_RESIDENT_PEAK)
        *bounds = bounds_of(selection, budget->subject);
    else if (profile_has_resident_peak(profile))
        *bounds = (struct bounds){profile->resident_peak_bytes, profile->resident_peak_bytes};
    else
        return fail(err, "this profile does not have the resident peak; record a process anew, or "
                         "check peak");
    return 0;
}

int budget_check(const struct budget *budget, const struct profile *profile,
                 const struct view_options *options, FILE *warnings, char **finding,
                 struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);
    struct bounds bounds;

    if (!selection || find_bounds(budget, selection, &bounds, err) < 0)
        return -1;
    summary_warn(warnings, selection);
    if (options->focus.count && !selection->found_focus)
        fputs("memscope: warning: no frame matched --focus, so the total is 0\n", warnings);
    if (options->from.count && !selection->found_root)
        fputs("memscope: warning: no frame matched --from, so the total is 0\n", warnings);
    if (budget->subject != BUDGET_RESIDENT_PEAK && profile->omits_python_objects &&
        python_arena_size(selection))
        fputs("memscope: warning: Python's small objects are not in this total, unless it has run "
              "with PYTHONMALLOC=malloc; add --python-objects to count them\n",
              warnings);

    AUTO_FREE char *fact = describe_bounds(budget, selection, bounds);
    AUTO_FREE char *flaw =
        find_flaw(budget, selection) ?: find_python_flaw(budget, selection, bounds);
    bool proved = is_proved(budget, bounds);

    if (!is_possible(budget, bounds) || (proved && !flaw))
        *finding = TAKE(fact);
    else if (flaw)
        *finding = xasprintf("%s, but %s", fact, flaw);
    else
        *finding =
            xasprintf("%s, which does not prove it; %s", fact,
                      selection_is_sampled(selection) ? "lower --sample-bytes, or record without it"
                                                      : "open the window around that code alone");
    return proved && !flaw;
}
