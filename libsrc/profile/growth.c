/*
 * Steady growth. At each moment a stack has a ceiling, the most that it has held so far, and a
 * floor, the least that it holds from then on. A leak lifts both all the time. A sawtooth, or any
 * noise, lifts the ceiling only at first and the floor only at last. A step lifts both, but once,
 * and a ring that fills lifts both until it is full.
 */
#include <sys/param.h>

#include "profile/location.h"
#include "profile/metric.h"
#include "profile/moments.h"

enum {
    STRETCHES = 8, /* the profile is judged in so many equal parts */
    FEWEST_RISING = STRETCHES / 2,
    STEP_FACTOR = 4,   /* a stretch that gains this many times the usual has a step in it */
    PAUSE_FACTOR = 4,  /* a last pause of this many times the longest before it is an end */
    WANDER_FACTOR = 6, /* sampled growth must be this many times the deepest fall */
};

struct envelope {
    int64_t floor[HISTORY_MOMENTS], ceiling[HISTORY_MOMENTS];
    int64_t deepest_fall;
    bool has_stopped;
};

static void find_envelope(struct envelope *envelope, const int64_t *held, size_t count)
{
    size_t pause = 0, longest_pause = 0;

    envelope->ceiling[0] = held[0];
    envelope->floor[count - 1] = held[count - 1];
    for (size_t i = 1, back = count - 2; i < count; i++, back--) {
        envelope->floor[back] = MIN(envelope->floor[back + 1], held[back]);
        envelope->ceiling[i] = MAX(envelope->ceiling[i - 1], held[i]);
        envelope->deepest_fall = MAX(envelope->deepest_fall, envelope->ceiling[i] - held[i]);
        pause++;
        if (held[i] > envelope->ceiling[i - 1]) {
            /* The wait for the first rise is no pause in the rising. */
            if (envelope->ceiling[i - 1] > held[0])
                longest_pause = MAX(longest_pause, pause);
            pause = 0;
        }
    }
    envelope->has_stopped = pause > PAUSE_FACTOR * longest_pause && pause > count / STRETCHES / 2;
}

struct stretch {
    int64_t gain;
    double length, rate; /* in ns, and in bytes for each */
};

/* The moments of a busy machine are far from even, so stretches are compared by their rates. */
static struct stretch stretch_between(const struct envelope *envelope, const uint64_t *times,
                                      size_t from, size_t to)
{
    int64_t gain = MIN(envelope->floor[to] - envelope->floor[from],
                       envelope->ceiling[to] - envelope->ceiling[from]);
    double length = (double)MAX(times[to] - times[from], 1);

    return (struct stretch){gain, length, (double)gain / length};
}

static int by_rate(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)left)->rate, ((const struct stretch *)right)->rate);
}

int64_t steady_growth(const int64_t *held, const uint64_t *times, size_t count, bool is_sampled)
{
    struct envelope envelope = {0};
    struct stretch rises[STRETCHES];
    size_t rising = 0, last = count - 1;

    if (count <= FEWEST_RISING)
        return 0;
    find_envelope(&envelope, held, count);
    for (size_t i = 0; i < STRETCHES; i++) {
        rises[rising] =
            stretch_between(&envelope, times, last * i / STRETCHES, last * (i + 1) / STRETCHES);
        rising += rises[rising].gain > 0;
    }
    if (rising < FEWEST_RISING || envelope.has_stopped)
        return 0;
    qsort(rises, rising, sizeof(*rises), by_rate);
    struct stretch lately = stretch_between(&envelope, times, last * 3 / 4, last);
    double usual = rises[(rising - 1) / 2].rate, mean = 0;
    int64_t sum = 0;

    for (const struct stretch *rise = rises; rise < rises + rising; rise++) {
        sum += rise->rate > STEP_FACTOR * usual ? (int64_t)(usual * rise->length) : rise->gain;
        mean += MIN(rise->rate, STEP_FACTOR * usual) / (double)rising;
    }
    /* What levels off is a cache that fills. What is small beside the falls is luck. */
    if (lately.rate < mean / 4 || sum <= envelope.deepest_fall / 2)
        return 0;
    /* The estimate of a constant amount wanders, as far up as it is seen to fall. */
    if (is_sampled &&
        (lately.gain <= envelope.deepest_fall || sum / WANDER_FACTOR <= envelope.deepest_fall))
        return 0;
    return sum;
}

/* The same code is the same stack, in whichever process. */
static uint64_t hash_stack(const struct profile *profile, const struct profile_stack *stack)
{
    uint64_t hash = hash_number((uint64_t)stack->cache << 32 | stack->kind << 8 | stack->root);

    for (uint32_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        uint64_t path = profile->modules.items[location->module].path;
        /* A frame of Python has no address. */
        struct profile_frame frame = location_frame(profile, location, 0);

        hash = hash_number(hash ^ location->module_address) + (path << 32 | frame.function);
        hash = hash_number(hash) + ((uint64_t)frame.file << 32 | frame.line);
    }
    return hash;
}

/* A change of the history, as a difference. */
struct rise {
    uint64_t stack; /* its hash */
    uint32_t sample, moment;
    int64_t bytes;
};

static int by_stack_and_sample(const void *left, const void *right)
{
    const struct rise *a = left, *b = right;

    return COMPARE(a->stack, b->stack) ?: COMPARE(a->sample, b->sample);
}

/* Hands the growth out to the stack's samples, by what each of them gained. */
static void share_out(struct profile *profile, int64_t growth, struct rise *rises, size_t count,
                      size_t moments)
{
    int64_t all = 0;

    /* A sample's gain is gathered in its last rise. It counts from the second stretch on. */
    for (size_t i = 0; i < count; i++) {
        if (rises[i].moment <= (moments - 1) / STRETCHES || rises[i].moment >= moments)
            rises[i].bytes = 0;
        if (i && rises[i - 1].sample == rises[i].sample)
            rises[i].bytes += TAKE_LEAVING(rises[i - 1].bytes, 0);
    }
    for (size_t i = 0; i < count; i++)
        all += MAX(rises[i].bytes, 0);
    for (size_t i = 0; i < count; i++) {
        if (rises[i].bytes <= 0)
            continue;
        int64_t part = (__int128_t)growth * rises[i].bytes / all;

        profile->samples.items[rises[i].sample].metrics.growth += part;
        growth -= part;
        all -= rises[i].bytes;
    }
}

size_t moments_before_teardown(const int64_t *held, size_t count)
{
    size_t fewest = count - MAX(count / STRETCHES, 1), kept = count;

    for (size_t i = count - 1; i >= fewest && held[i] <= held[i - 1]; i--)
        if (held[i] < held[i - 1])
            kept = i;
    return kept;
}

static void judge_stack(struct profile *profile, struct rise *rises, size_t count)
{
    int64_t held[HISTORY_MOMENTS] = {0};
    size_t moments = profile->moments.count;

    for (size_t i = 0; i < count; i++)
        held[rises[i].moment] += rises[i].bytes;
    for (size_t i = 1; i < moments; i++)
        held[i] += held[i - 1];
    /* A table that only ever grew is a leak, though the program frees it on its way out. */
    if (profile->ended.how == ENDED_BY_EXIT)
        moments = moments_before_teardown(held, moments);
    int64_t growth = steady_growth(held, profile->moments.items, moments,
                                   profile->sample_bytes || profile->sample_every > 1);

    if (growth)
        share_out(profile, growth, rises, count, moments);
}

void profile_add_growth(struct profile *profile)
{
    AUTO_FREE uint64_t *hashes = xcalloc(profile->stacks.count + 1, sizeof(*hashes));
    AUTO_FREE int64_t *before = xcalloc(profile->samples.count + 1, sizeof(*before));
    AUTO_VEC VEC(struct rise) rises = {0};

    /* The last moment before an exit may be left out, as its teardown. */
    if (profile->moments.count <= FEWEST_RISING + (profile->ended.how == ENDED_BY_EXIT))
        return;
    profile->lacks &= ~LACKS_METRIC(GROWTH);
    vec_each (change, &profile->history) {
        uint32_t stack = profile->samples.items[change->sample].stack;

        hashes[stack] = hashes[stack] ?: hash_stack(profile, &profile->stacks.items[stack]);
        vec_push(&rises, {hashes[stack], change->sample, change->moment,
                          change->live.bytes - before[change->sample]});
        before[change->sample] = change->live.bytes;
    }
    vec_sort(&rises, by_stack_and_sample);
    for (size_t first = 0, end = 0; first < rises.count; first = end) {
        while (end < rises.count && rises.items[end].stack == rises.items[first].stack)
            end++;
        if (end - first >= FEWEST_RISING)
            judge_stack(profile, rises.items + first, end - first);
    }
}
