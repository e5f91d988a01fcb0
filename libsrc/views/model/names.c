#include "views/model/names.h"

#include <inttypes.h>
#include <sys/param.h>

char *location_site(const struct profile *profile, const struct profile_location *location)
{
    if (!location->symbol || profile->lacks & LACKS_OFFSETS)
        return location_function_or_call(profile, location, location_frame_count(location) - 1);
    return xasprintf("%s+0x%" PRIx64, profile_text(profile, location->symbol),
                     location->symbol_offset);
}

struct size_range sample_sizes(const struct profile *profile, const struct profile_sample *sample,
                               struct amount blocks)
{
    uint64_t size = blocks.bytes;

    /* A sampled block is scaled, and the two sides of a diff must be named alike. */
    if (blocks.count == 1 && size >= sample->min_size && size <= sample->max_size && size &&
        !profile->sample_bytes && !profile->is_diff)
        return (struct size_range){size, size};
    return (struct size_range){sample->min_size, sample->max_size};
}

struct profile_type sample_type(const struct profile *profile, const struct profile_sample *sample)
{
    if (sample->type)
        return profile->types.items[sample->type - 1];
    text_id cache = profile->stacks.items[sample->stack].cache;
    uint64_t size = cache && sample->min_size == sample->max_size ? sample->min_size : 0;

    return (struct profile_type){.name = cache, .size = size, .stride = size};
}

char *type_label(const struct profile *profile, const struct profile_type *type)
{
    if (!type->name)
        return xstrdup("[unknown]");
    const char *wrapper = profile_text(profile, type->wrapper);

    /* The wrapper's template arguments only repeat the type. */
    return xasprintf("%s%s%.*s", profile_text(profile, type->name), *wrapper ? " in " : "",
                     (int)strcspn(wrapper, "<"), wrapper);
}

struct amount sample_objects(const struct profile *profile, const struct profile_sample *sample,
                             const struct metrics *metrics, enum metric metric)
{
    struct profile_type type = sample_type(profile, sample);
    struct amount amount = metric_amount(metric, metrics);

    /* Temporaries are only counted. Within a range of sizes, this is their share of the bytes. */
    if (metric == METRIC_TEMPORARY && metrics->alloc.count)
        amount.bytes = (__int128)metrics->alloc.bytes * amount.count / metrics->alloc.count;
    if (!type.stride)
        return amount;
    if (sample->min_size == sample->max_size && sample->min_size >= type.header)
        amount.count = (__int128)amount.count * ((sample->min_size - type.header) / type.stride);
    else
        amount.count = (amount.bytes - (__int128)amount.count * type.header) / type.stride;
    return amount;
}
