#include "profile/profile.h"

#include "base/units.h"
#include "profile/metric.h"

const char *const memory_kind_names[KIND_COUNT] = {"heap", "mmap", "slab", "page", "percpu"};

const char *const stack_root_names[ROOT_COUNT] = {"[unknown]", "[truncated]", "[lost]",
                                                  "[untraced]"};

const char *const memory_part_names[PART_COUNT] = {
    "heap-used", "heap-free", "heap-metadata", "stack",    "globals",
    "anonymous", "file",      "shared",        "memscope",
};

const uint64_t lifetime_limits_ns[LIFETIME_BUCKETS] = {
    NS_PER_MS / 10, NS_PER_MS,          10 * NS_PER_MS, 100 * NS_PER_MS,
    NS_PER_SECOND,  10 * NS_PER_SECOND, UINT64_MAX,
};

/* Files keep the plural alone, since merges and diffs add their counts up. */
char *loss_describe(const char *count, const char *what, const char *remedy)
{
    return xasprintf("%s %s%s%s", strcmp(count, "1") == 0 ? "in 1 case," : count, what,
                     *remedy ? "; " : "", remedy);
}

struct profile *profile_create(void)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));

    pool_add_text(&profile->strings, "");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        profile->lacks |= metric_table[metric].on_request ? metric_table[metric].lack : 0;
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    pool_deinit(&profile->strings);
    vec_deinit(&profile->modules);
    vec_deinit(&profile->frames);
    vec_deinit(&profile->locations);
    vec_deinit(&profile->stack_locations);
    vec_deinit(&profile->stacks);
    vec_deinit(&profile->samples);
    vec_deinit(&profile->blocks);
    vec_deinit(&profile->pointers);
    vec_deinit(&profile->processes);
    vec_deinit(&profile->threads);
    vec_deinit(&profile->types);
    vec_deinit(&profile->members);
    vec_deinit(&profile->losses);
    vec_deinit(&profile->timeline);
    vec_deinit(&profile->marks);
    vec_deinit(&profile->moments);
    vec_deinit(&profile->history);
    vec_deinit(&profile->scans);
    vec_deinit(&profile->regions);
    vec_deinit(&profile->holders);
    vec_deinit(&profile->leak_links);
    free(profile);
}

void profile_destroy_pointer(struct profile **profile)
{
    profile_destroy(*profile);
}

text_id profile_intern(struct profile *profile, const char *text)
{
    return text ? pool_add_text(&profile->strings, text) : 0;
}
