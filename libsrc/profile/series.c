#include "profile/series.h"

#include <sys/param.h>

#include "profile/merge.h"
#include "profile/moments.h"
#include "profile/series_history.h"

enum {
    /* Past these, processes go by their name alone, and threads are "the others". */
    MAX_PROCESSES = 256,
    MAX_THREADS = 4096,
    MAX_POINTS = 1024,
};

struct series {
    const struct series_part *parts, *first, *latest; /* the last two of those that were added */
    size_t count;
    struct profile_merger merger;
    struct map pids;           /* those that are kept apart */
    uint64_t start_ns, end_ns; /* of the latest part, in the joined profile's time */
    uint64_t next_point_ns;
    struct profile_point peaks[KIND_COUNT]; /* the timeline's point at each kind's */
    struct joined_history history;

    /* The latest window. Growth is measured in each, since a restart gives all memory back. */
    struct joined_history window_history;
    struct map window_losses; /* by index of the loss: what the window has added to it */
};

struct series_part series_part_of(const struct profile *profile)
{
    /* Within a window, the clock's being set must not move a part. */
    uint64_t start = profile->window_unix_ns ? profile->window_unix_ns + profile->window_offset_ns
                                             : (uint64_t)profile->start_unix_ns;

    return (struct series_part){start, profile->duration_ns, profile->window_unix_ns,
                                profile->processes.count ? profile->processes.items->pid : 0,
                                profile->is_period};
}

static bool share_window(const struct series_part *a, const struct series_part *b)
{
    return a->window && a->window == b->window;
}

struct series *series_create(const struct series_part *parts, size_t count)
{
    struct series *series = xcalloc(1, sizeof(*series));

    series->parts = parts;
    series->count = count;
    series->merger.to = profile_create();
    for (size_t i = 0; i < count; i++)
        series->history.span_ns += parts[i].duration_ns;
    return series;
}

static struct profile_loss *find_loss(struct profile *profile, struct profile_loss like)
{
    vec_each (loss, &profile->losses)
        if (loss->key == like.key && loss->what == like.what)
            return loss;
    vec_push(&profile->losses, {like.key, like.what, like.remedy, 0});
    return vec_last(&profile->losses);
}

static void count_loss(struct profile *profile, const char *key, const char *what,
                       const char *remedy)
{
    struct profile_loss like = {profile_intern(profile, key), profile_intern(profile, what),
                                profile_intern(profile, remedy), 0};

    find_loss(profile, like)->count++;
}

/* Within a window, the later count of a loss includes the earlier. */
static void add_losses(struct series *series)
{
    struct profile_merger *merger = &series->merger;

    vec_each (loss, &merger->from->losses) {
        struct profile_loss *sum =
            find_loss(merger->to, (struct profile_loss){merge_text(merger, loss->key),
                                                        merge_text(merger, loss->what),
                                                        merge_text(merger, loss->remedy), 0});
        uint64_t *counted =
            map_insert(&series->window_losses, sum - merger->to->losses.items, NULL);
        int64_t more = MAX(loss->count - (int64_t)*counted, 0);

        sum->count += more;
        *counted += more;
    }
}

static void end_window(struct series *series)
{
    if (series->window_history.span_ns) {
        joined_history_finish(&series->window_history, series->merger.to);
        profile_add_growth(series->merger.to);
    }
    map_deinit(&series->window_losses);
    series->window_losses = (struct map){0};
}

/* Finds the part's place in time, and notes what is missing before it. */
static void place_part(struct series *series, const struct series_part *part)
{
    const struct series_part *before = series->latest, *end = series->parts + series->count;
    struct profile *joined = series->merger.to;

    series->first = series->first ?: part;
    series->start_ns =
        MAX((uint64_t)part->start_unix_ns - series->first->start_unix_ns, series->end_ns);
    if (before && share_window(before, part)) {
        if (series->start_ns > series->end_ns)
            count_loss(joined, "series-gaps",
                       "stretches of the series have no file, so their allocations and peaks are "
                       "missing",
                       NULL);
    } else {
        if (before && before->pid == part->pid)
            count_loss(joined, "series-windows",
                       "files began a new window on the same process, so what it held from before "
                       "is missing from live and peak",
                       "record anew, with one `record --every`");
        end_window(series);
        /* A window that is all in one part has been measured already. */
        for (size_t i = 0; part + i < end && share_window(part, part + i); i++)
            if (part + 1 < end && share_window(part, part + 1))
                series->window_history.span_ns += part[i].duration_ns;
    }
    series->end_ns = series->start_ns + part->duration_ns;
    series->latest = part;
}

static void add_head(struct series *series, bool is_first)
{
    struct profile *joined = series->merger.to, was = *joined;

    merge_head(&series->merger);
    joined->duration_ns = series->end_ns;
    joined->has_blocks = joined->has_pointers = false;
    if (is_first)
        return;
    joined->start_unix_ns = was.start_unix_ns;
    joined->window_offset_ns = was.window_offset_ns;
    joined->window_unix_ns = was.window_unix_ns == joined->window_unix_ns ? was.window_unix_ns : 0;
    memcpy(joined->peak_time_ns, was.peak_time_ns, sizeof(was.peak_time_ns));
    joined->resident_peak_bytes = MAX(joined->resident_peak_bytes, was.resident_peak_bytes);
    joined->resident_growth = MAX(joined->resident_growth, was.resident_growth);
    joined->peak_ceiling = MAX(joined->peak_ceiling, was.peak_ceiling);
    joined->sample_bytes = MAX(joined->sample_bytes, was.sample_bytes);
    /* What adds up needs every part. Growth needs any, and the rest is the last one's. */
    joined->lacks |= was.lacks & (~LACKS_LATER_METRICS | LACKS_METRIC(AT_EXIT));
    joined->lacks &= was.lacks | ~LACKS_METRIC(GROWTH);
}

/* Gives the kinds, a bit for each, of which this part has the highest peak so far. */
static uint32_t add_timeline(struct series *series)
{
    const struct profile *part = series->merger.from;
    struct profile *joined = series->merger.to;
    int64_t peaks[KIND_COUNT] = {0};
    uint32_t higher = 0;

    vec_each (sample, &part->samples)
        peaks[part->stacks.items[sample->stack].kind] += sample->metrics.peak.bytes;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        struct profile_point *peak = &series->peaks[kind];

        if (peaks[kind] <= peak->live_bytes[kind])
            continue;
        higher |= 1U << kind;
        vec_each (point, &part->timeline)
            if (point->time_ns <= part->peak_time_ns[kind])
                *peak = *point;
        peak->time_ns = joined->peak_time_ns[kind] = series->start_ns + part->peak_time_ns[kind];
        peak->live_bytes[kind] = peaks[kind];
    }
    vec_each (point, &part->timeline) {
        uint64_t recorded = series->history.recorded_ns + point->time_ns;
        bool is_end = series->latest == series->parts + series->count - 1 &&
                      point == vec_last(&part->timeline);

        if (recorded < series->next_point_ns && !is_end)
            continue;
        series->next_point_ns = recorded + series->history.span_ns / MAX_POINTS + 1;
        vec_push(&joined->timeline, *point);
        vec_last(&joined->timeline)->time_ns += series->start_ns;
    }
    return higher;
}

/* Leaves what still counts once another part has come. */
static void outdate(struct metrics *metrics, bool keeps_peak)
{
    *metrics = (struct metrics){
        .peak = keeps_peak ? metrics->peak : (struct amount){0},
        .alloc = metrics->alloc,
        .at_exit = metrics->at_exit,
        .temporary = metrics->temporary,
        .requested = metrics->requested,
        .pingpong = metrics->pingpong,
        .growth = metrics->growth,
    };
}

static void add_metrics(const struct series *series, struct metrics *sum, struct metrics more,
                        bool has_peak)
{
    if (!has_peak)
        more.peak = (struct amount){0};
    if (series->window_history.span_ns)
        more.growth = 0;
    metrics_add(sum, &more);
}

static uint32_t find_process(struct series *series, uint32_t index)
{
    struct profile_process process = series->merger.from->processes.items[index];
    bool is_last = series->latest == series->parts + series->count - 1;

    if (is_last || series->pids.count < MAX_PROCESSES)
        map_insert(&series->pids, process.pid, NULL);
    if (!map_find(&series->pids, process.pid))
        process.pid = 0;
    return merge_process(&series->merger, process);
}

static struct amount larger(struct amount a, struct amount b)
{
    return (struct amount){MAX(a.bytes, b.bytes), MAX(a.count, b.count)};
}

static void add_samples(struct series *series, uint32_t higher, uint32_t *sample_of)
{
    struct profile_merger *merger = &series->merger;
    const struct profile *part = merger->from;
    struct profile *joined = merger->to;
    AUTO_FREE struct amount *most =
        xcalloc(joined->samples.count + part->samples.count + 1, sizeof(*most));

    vec_each (sum, &joined->samples)
        outdate(&sum->metrics, !(higher >> joined->stacks.items[sum->stack].kind & 1));
    for (size_t i = 0; i < part->samples.count; i++) {
        struct profile_sample sample = part->samples.items[i];
        const struct profile_stack *stack = &part->stacks.items[sample.stack];

        sample.stack = merge_stack(merger, sample.stack, find_process(series, stack->process));
        sample_of[i] = merge_sample(merger, &sample);
        struct profile_sample *sum = &joined->samples.items[sample_of[i]];

        add_metrics(series, &sum->metrics, sample.metrics, higher >> stack->kind & 1);
        for (int bucket = 0; bucket < LIFETIME_BUCKETS; bucket++)
            amount_add(&sum->lifetimes[bucket], sample.lifetimes[bucket]);
        amount_add(&most[sample_of[i]], sample.own_peak_most);
        sum->own_peak_most = larger(sum->own_peak_most, most[sample_of[i]]);
        sum->own_peak_least = larger(sum->own_peak_least, sample.own_peak_least);
    }
}

static void add_threads(struct series *series, uint32_t higher)
{
    struct profile *joined = series->merger.to;
    bool is_full = joined->threads.count >= MAX_THREADS;

    vec_each (sum, &joined->threads)
        outdate(&sum->metrics, !(higher >> sum->kind & 1));
    vec_each (thread, &series->merger.from->threads) {
        struct profile_thread like = {.kind = thread->kind};

        /* The main thread of the target is the one that most often lasts. */
        if (!is_full || thread->tid == series->latest->pid) {
            like = *thread;
            like.process = find_process(series, thread->process);
        }
        uint32_t index = merge_thread(&series->merger, &like);

        add_metrics(series, &joined->threads.items[index].metrics, thread->metrics,
                    higher >> thread->kind & 1);
    }
}

/* Like `live`, a scan is of the last part's end. */
static void replace_scan(struct series *series)
{
    struct profile_merger *merger = &series->merger;
    struct profile *joined = merger->to;

    joined->scans.count = joined->regions.count = joined->holders.count = 0;
    vec_each (scan, &merger->from->scans) {
        merge_append(merger, STORED_SCANS, scan);
        vec_last(&joined->scans)->process = find_process(series, scan->process);
    }
    vec_each (region, &merger->from->regions) {
        merge_append(merger, STORED_REGIONS, region);
        vec_last(&joined->regions)->process = find_process(series, region->process);
    }
    vec_each (holder, &merger->from->holders) {
        merge_append(merger, STORED_HOLDERS, holder);
        vec_last(&joined->holders)->process = find_process(series, holder->process);
    }
}

int series_add(struct series *series, size_t index, const struct profile *part, struct error *err)
{
    struct profile *joined = series->merger.to;
    bool is_first = !series->latest;

    if (!is_first && (part->kinds != joined->kinds || part->min_size != joined->min_size ||
                      part->max_size != joined->max_size ||
                      MAX(part->sample_every, 1) != MAX(joined->sample_every, 1)))
        return fail(err, "it was recorded with another --kernel, -s, -z or -Z than the files "
                         "before it; keep each series in a folder of its own");
    AUTO_FREE uint32_t *sample_of = xcalloc(part->samples.count + 1, sizeof(*sample_of));

    merge_begin(&series->merger, part);
    place_part(series, &series->parts[index]);
    add_head(series, is_first);
    if (part->processes.count)
        find_process(series, 0);
    uint32_t higher = add_timeline(series);

    add_samples(series, higher, sample_of);
    add_threads(series, higher);
    add_losses(series);
    replace_scan(series);
    struct placed_part placed = {part, sample_of, joined->samples.count, series->start_ns};

    joined_history_add(&series->history, &placed);
    if (series->window_history.span_ns)
        joined_history_add(&series->window_history, &placed);
    /* Sums that are checked part by part cannot overflow. */
    return stored_check_growth(joined, err) ?: stored_check_sums(joined, err);
}

static int by_time(const void *left, const void *right)
{
    return COMPARE(((const struct profile_point *)left)->time_ns,
                   ((const struct profile_point *)right)->time_ns);
}

struct profile *series_finish(struct series *series)
{
    AUTO_PROFILE struct profile *joined = series->merger.to;
    bool has_any = series->latest;

    end_window(series);
    joined_history_finish(&series->history, joined);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (series->peaks[kind].live_bytes[kind])
            vec_push(&joined->timeline, series->peaks[kind]);
    vec_sort(&joined->timeline, by_time);
    merge_deinit(&series->merger);
    map_deinit(&series->pids);
    free(series);
    return has_any ? TAKE(joined) : NULL;
}

struct profile *series_join(const struct profile *first, const struct profile *second)
{
    struct series_part parts[] = {series_part_of(first), series_part_of(second)};
    struct series *series = series_create(parts, ARRAY_SIZE(parts));
    struct error ignored; /* they count alike, and a save checks the limits */

    series_add(series, 0, first, &ignored);
    series_add(series, 1, second, &ignored);
    return series_finish(series);
}
