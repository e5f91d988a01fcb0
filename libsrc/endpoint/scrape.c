/*
 * Profiles for continuous profilers. They subtract one scrape's allocations from the next's, and
 * Alloy matches the samples by their addresses. So a stack has one sample, whatever its sizes and
 * processes, and an address is an offset in its file, which is the same in every process.
 */

#include "endpoint/pages.h"
#include "profile/file/pprof.h"
#include "profile/location.h"
#include "profile/merge.h"

enum {
    /* Pyroscope refuses a profile past 16,000 samples, or past 4 MiB when unpacked. */
    MAX_SAMPLES = 16000,
    MAX_BYTES = (4 << 20) - (64 << 10),

    /* The most that each takes in the file, without its texts. */
    SAMPLE_BYTES = 48,
    LOCATION_ID_BYTES = 3,
    LOCATION_BYTES = 24,
    FRAME_BYTES = 28,
    MAPPING_BYTES = 48,
    TEXT_BYTES = 4,
};

static const char folded_name[] = "[smaller stacks]";

/* Starts `to` with what a reader is told of the whole profile. */
static void begin_copy(struct profile_merger *merger, const struct profile *from)
{
    merge_begin(merger, from);
    merge_head(merger);
    merge_process(merger, (struct profile_process){0});
    vec_each (loss, &from->losses)
        merge_append(merger, STORED_LOSSES, loss);
}

static void add_sample(struct profile_merger *merger, const struct profile_sample *sample)
{
    uint32_t index = merge_sample(
        merger, &(struct profile_sample){.stack = merge_stack(merger, sample->stack, 0)});

    metrics_add(&merger->to->samples.items[index].metrics, &sample->metrics);
}

static struct profile *sum_by_stack(const struct profile *profile)
{
    AUTO_MERGER struct profile_merger merger = {.to = profile_create()};

    begin_copy(&merger, profile);
    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == profile_first_kind(profile))
            add_sample(&merger, sample);
    return merger.to;
}

struct ranked {
    double share; /* the sum of those that it has of the four totals */
    uint32_t sample;
};

static int by_share(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    return COMPARE(b->share, a->share) ?: COMPARE(a->sample, b->sample);
}

static struct ranked *rank_samples(const struct profile *profile)
{
    static const enum metric served[] = {METRIC_LIVE, METRIC_LIVE_COUNT, METRIC_ALLOC,
                                         METRIC_ALLOC_COUNT};
    struct ranked *ranks = xcalloc(profile->samples.count + 1, sizeof(*ranks));

    for (size_t m = 0; m < ARRAY_SIZE(served); m++) {
        double total = 1;

        vec_each (sample, &profile->samples)
            total += (double)llabs(metric_value(served[m], &sample->metrics));
        for (uint32_t i = 0; i < profile->samples.count; i++) {
            int64_t value = llabs(metric_value(served[m], &profile->samples.items[i].metrics));

            ranks[i] = (struct ranked){ranks[i].share + (double)value / total, i};
        }
    }
    qsort(ranks, profile->samples.count, sizeof(*ranks), by_share);
    return ranks;
}

static size_t new_text_bytes(const struct profile_merger *merger, text_id text)
{
    return merger->texts[text] ? 0 : TEXT_BYTES + pool_size(&merger->from->strings, text);
}

/* What the stack would add to the file, beside those that the merger has taken. */
static size_t new_stack_bytes(const struct profile_merger *merger,
                              const struct profile_stack *stack)
{
    const struct profile *from = merger->from;
    size_t bytes = SAMPLE_BYTES + (size_t)stack->depth * LOCATION_ID_BYTES;

    for (uint32_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(from, stack, level);
        const struct profile_module *module = &from->modules.items[location->module];

        if (merger->locations[location - from->locations.items])
            continue;
        bytes += LOCATION_BYTES;
        if (!merger->modules[location->module])
            bytes += MAPPING_BYTES + new_text_bytes(merger, module->path) +
                     new_text_bytes(merger, module->build_id);
        for (uint32_t i = 0; i < location_frame_count(location); i++) {
            struct profile_frame frame = location_frame(from, location, i);

            /* A frame with no name is called after its module and an offset. */
            bytes += FRAME_BYTES + new_text_bytes(merger, frame.file) +
                     (frame.function ? new_text_bytes(merger, frame.function)
                                     : FRAME_BYTES + pool_size(&from->strings, module->path));
        }
    }
    return bytes;
}

static void add_folded(struct profile *profile, const struct metrics *metrics)
{
    text_id name = profile_intern(profile, folded_name);

    vec_push(&profile->samples, {.stack = profile->stacks.count, .metrics = *metrics});
    vec_push(&profile->stacks, {.first = profile->stack_locations.count, .depth = 1});
    vec_push(&profile->stack_locations, profile->locations.count);
    vec_push(
        &profile->locations,
        {.module = profile->modules.count, .first_frame = profile->frames.count, .frame_count = 1});
    vec_push(&profile->frames, {.function = name});
    vec_push(&profile->modules, {.origin = MODULE_ANONYMOUS, .path = name});
}

/* The largest stacks that fit the limits, and one sample for all the others. */
static struct profile *keep_largest(const struct profile *profile)
{
    AUTO_MERGER struct profile_merger merger = {.to = profile_create()};
    AUTO_FREE struct ranked *ranks = rank_samples(profile);
    size_t bytes = pool_size(&profile->strings, profile->command) * 2;
    struct metrics folded = {0};

    begin_copy(&merger, profile);
    for (size_t i = 0; i < profile->samples.count && ranks[i].share > 0; i++) {
        const struct profile_sample *sample = &profile->samples.items[ranks[i].sample];

        if (bytes <= MAX_BYTES)
            bytes += new_stack_bytes(&merger, &profile->stacks.items[sample->stack]);
        if (i + 1 < MAX_SAMPLES && bytes <= MAX_BYTES)
            add_sample(&merger, sample);
        else
            metrics_add(&folded, &sample->metrics);
    }
    if (!metrics_are_zero(&folded))
        add_folded(merger.to, &folded);
    return merger.to;
}

/* For a frame that has no address, as one of Python: a number that every scrape agrees on. */
static uint64_t address_by_name(const struct profile *profile, struct profile_frame frame)
{
    uint64_t hash = frame.line;

    for (const char *next = profile_text(profile, frame.function); *next; next++)
        hash = hash_number(hash + (uint8_t)*next);
    for (const char *next = profile_text(profile, frame.file); *next; next++)
        hash = hash_number(hash + (uint8_t)*next);
    return hash >> 24;
}

static void make_addresses_stable(struct profile *profile)
{
    vec_each (location, &profile->locations) {
        const struct profile_module *module = &profile->modules.items[location->module];

        if (module->origin == MODULE_FILE)
            location->address -= module->start - module->file_offset;
        else if (!location->address)
            location->address = address_by_name(profile, location_frame(profile, location, 0));
    }
    vec_each (module, &profile->modules) {
        if (module->origin == MODULE_FILE) {
            module->end -= module->start - module->file_offset;
            module->start = module->file_offset;
        }
    }
}

static int scrape_write(FILE *out, const struct profile *whole, enum pprof_form form,
                        struct error *err)
{
    AUTO_PROFILE struct profile *summed = sum_by_stack(whole), *profile = keep_largest(summed);
    CLEANUP(record_writer_deinit) struct record_writer writer;
    enum memory_kind kind = profile_first_kind(whole) >= KIND_SLAB ? KIND_SLAB : KIND_HEAP;

    make_addresses_stable(profile);
    profile->kinds = 1U << kind;
    vec_each (stack, &profile->stacks)
        stack->kind = kind;
    /*
     * Servers file a profile under its time, and Pyroscope refuses one that is an hour old. Parca
     * takes one with a duration for a change over that time.
     */
    profile->start_unix_ns += profile->duration_ns;
    if (!profile->is_diff)
        profile->duration_ns = 0;
    if (record_writer_init(&writer, out, err))
        return -1;
    pprof_write(&writer, profile, form);
    return record_writer_finish(&writer, err);
}

int scrape_write_heap(FILE *out, const struct profile *profile, struct error *err)
{
    return scrape_write(out, profile, PPROF_AS_GO_HEAP, err);
}

int scrape_write_allocs(FILE *out, const struct profile *profile, struct error *err)
{
    return scrape_write(out, profile, PPROF_AS_GO_ALLOCS, err);
}
