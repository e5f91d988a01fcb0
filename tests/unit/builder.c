#include "unit.h"

#include "builder.h"

#include "base/units.h"
#include "views/web/web.h"

enum {
    LOAD_ADDRESS = 0x400000,
    RANDOM_STACKS = 150
};

struct profile *build_profile(void)
{
    struct profile *profile = profile_create();

    profile->kinds = 1 << KIND_HEAP | 1 << KIND_MMAP;
    profile->duration_ns = 2 * NS_PER_SECOND;
    vec_push(&profile->processes, {100, profile_intern(profile, "demo")});
    vec_push(&profile->modules,
             {.path = profile_intern(profile, "/usr/bin/demo"), .start = LOAD_ADDRESS});
    return profile;
}

static uint32_t add_location(struct profile *profile, char *names)
{
    struct profile_location location = {.module_address = 0x10,
                                        .first_frame = profile->frames.count};

    if (*names == '?')
        location.module_address = strtoull(names + 1, NULL, 16);
    for (bool more = *names != '?'; more; location.frame_count++) {
        char *at = strrchr(names, '@');
        const char *name = at ? at + 1 : names;
        AUTO_FREE char *file = xasprintf("src/%s.c", name);

        location.symbol = profile_intern(profile, name);
        location.symbol_offset = 0x10;
        vec_push(&profile->frames, {location.symbol, profile_intern(profile, file), 7, 0});
        more = at;
        if (at)
            *at = '\0';
    }
    location.address = profile->modules.items[0].start + location.module_address;
    vec_push(&profile->locations, location);
    return profile->locations.count - 1;
}

struct profile_stack *build_stack(struct profile *profile, const char *names)
{
    AUTO_FREE char *copy = xstrdup(names);
    struct profile_stack stack = {.first = profile->stack_locations.count};

    for (; *copy; stack.depth++) {
        char *last = strrchr(copy, ';');

        vec_push(&profile->stack_locations, add_location(profile, last ? last + 1 : copy));
        *(last ? last : copy) = '\0';
    }
    vec_push(&profile->stacks, stack);
    return vec_last(&profile->stacks);
}

struct profile_sample *build_blocks(struct profile *profile, int64_t count, uint64_t size)
{
    struct amount amount = {count * size, count};

    vec_push(&profile->samples, {.stack = profile->stacks.count - 1,
                                 .min_size = size,
                                 .max_size = size,
                                 .metrics = {amount, amount, amount, .requested = amount.bytes}});
    return vec_last(&profile->samples);
}

struct profile_sample *build_leak(struct profile *profile, const char *names, int64_t count,
                                  uint64_t size)
{
    build_stack(profile, names);
    return build_blocks(profile, count, size);
}

static void add_random_sample(struct profile *profile, uint64_t *seed)
{
    int64_t size = 16 << next_random(seed) % 8, live = next_random(seed) % 20;
    int64_t freed = next_random(seed) % 50;
    struct profile_sample *sample = build_blocks(profile, live + freed, size);

    sample->type = next_random(seed) % (profile->types.count + 1);
    sample->metrics.live = (struct amount){live * size, live};
    sample->metrics.at_exit = (struct amount){live / 2 * size, live / 2};
    sample->metrics.temporary = freed / 2;
    sample->lifetimes[next_random(seed) % LIFETIME_BUCKETS] = (struct amount){freed * size, freed};
}

static void add_random_stack(struct profile *profile, uint64_t seed)
{
    static const char *const names[] = {
        "a",
        "a2",
        "a b",
        "parse@next",
        "?2c",
        "walk",
        "std::map<int, std::pair<A, B> >::operator[]",
    };
    AUTO_VEC VEC(char) text = {0};

    vec_append(&text, "start", strlen("start"));
    for (size_t depth = next_random(&seed) % 14; depth; depth--) {
        /* Mostly the first two, so that trees get deep. */
        const char *name =
            names[next_random(&seed) % (next_random(&seed) % 4 ? 2 : ARRAY_SIZE(names))];

        vec_push(&text, ';');
        vec_append(&text, name, strlen(name));
    }
    vec_push(&text, '\0');
    bool lost = next_random(&seed) % 40 == 0;
    struct profile_stack *stack = build_stack(profile, lost ? "" : text.items);

    stack->root = lost ? ROOT_LOST : next_random(&seed) % 20 ? ROOT_WHOLE : ROOT_TRUNCATED;
    stack->kind = next_random(&seed) % 10 ? KIND_HEAP : KIND_MMAP;
    stack->process = next_random(&seed) % 2;
    for (size_t samples = 1 + next_random(&seed) % 3; samples; samples--)
        add_random_sample(profile, &seed);
}

struct profile *build_random_profile(uint64_t seed, uint64_t shuffle)
{
    struct profile *profile = build_profile();
    uint64_t seeds[RANDOM_STACKS];

    vec_push(&profile->processes, {101, profile_intern(profile, "worker")});
    for (int i = 0; i < 3; i++)
        vec_push(&profile->types, {.name = profile_intern(profile, i ? "Cell" : "Node"),
                                   .evidence = profile_intern(profile, i % 2 ? "variable" : "new"),
                                   .size = 16,
                                   .stride = 16});
    for (size_t i = 0; i < RANDOM_STACKS; i++) {
        size_t other = next_random(&shuffle) % (i + 1);

        seeds[i] = other < i ? seeds[other] : 0;
        seeds[other] = next_random(&seed);
    }
    for (size_t i = 0; i < RANDOM_STACKS; i++)
        add_random_stack(profile, seeds[i]);
    return profile;
}

void shown_deinit(struct shown *shown)
{
    free(shown->out);
    free(shown->warnings);
}

struct shown show_view(const struct profile *profile, const char *view,
                       const struct view_options *options)
{
    struct shown shown = {0};
    size_t out_size, warnings_size;
    FILE *out = open_memstream(&shown.out, &out_size);
    FILE *warnings = open_memstream(&shown.warnings, &warnings_size);
    int status = 1;

    if (strcmp(view, "report") == 0)
        status = view_report(out, profile, options, &shown.err);
    else if (strcmp(view, "folded") == 0)
        status = view_folded(out, warnings, profile, options, &shown.err);
    else if (strcmp(view, "json") == 0)
        status = view_json(out, warnings, profile, options, &shown.err);
    else if (strcmp(view, "svg") == 0)
        status = view_svg(out, warnings, profile, options, &shown.err);
    else if (strcmp(view, "html") == 0)
        status = view_html(out, warnings, profile, options, &shown.err);
    else if (strncmp(view, "layout ", strlen("layout ")) == 0)
        status = view_layout(out, profile, view + strlen("layout "), options, &shown.err);
    for (enum table_type type = 0; type < TABLE_TYPE_COUNT; type++)
        if (strcmp(view, table_type_names[type]) == 0)
            status = view_table(out, warnings, profile, type, options, &shown.err);
    fclose(out);
    fclose(warnings);
    assert_int_equal(status, *shown.err.message ? -1 : 0);
    assert_true(status == 0 || out_size == 0);
    return shown;
}
