/*
 * Times `export html` on made-up profiles of growing size, and prints a table. The time for each
 * stack must not grow with their number. It is processor time, which a busy machine changes least.
 */
#include <time.h>

#include "views/web/web.h"

enum {
    FUNCTIONS = 20000,
    CALLS_IN_FUNCTION = 2,
};

/* Each call has a source line, so that the page tries every way to make itself fit. */
static void add_calls(struct profile *profile)
{
    text_id file = profile_intern(profile, "/src/large.cc");

    vec_push(&profile->modules, {.path = profile_intern(profile, "/usr/bin/large")});
    for (uint32_t i = 0; i < FUNCTIONS * CALLS_IN_FUNCTION; i++) {
        AUTO_FREE char *name = xasprintf("large::Part%u<std::vector<int> >::step", i % FUNCTIONS);

        vec_push(&profile->locations, {.first_frame = i, .frame_count = 1});
        vec_push(&profile->frames,
                 {.function = profile_intern(profile, name), .file = file, .line = i + 1});
    }
}

/* Stacks share long prefixes, and a few of them have most of the bytes, as real ones do. */
static void add_stack(struct profile *profile, uint64_t number)
{
    uint64_t choices = hash_number(hash_number(number)), path = 0, size = 16 << choices % 7;
    int64_t count = 1 + 1000 / (1 + hash_number(choices) % 1000);
    struct amount amount = {count * size, count};
    uint32_t depth = 24 + choices % 33;

    vec_push(&profile->samples, {.stack = profile->stacks.count,
                                 .min_size = size,
                                 .max_size = size,
                                 .metrics = {amount, amount, amount, .requested = amount.bytes}});
    vec_push(&profile->stacks, {.first = profile->stack_locations.count, .depth = depth});
    uint32_t *locations = vec_grow(&profile->stack_locations, depth);

    for (uint32_t level = 0; level < depth; level++) {
        path = hash_number(path + (level > 4 && level % 4 ? choices >> level & 1 : 0));
        locations[depth - 1 - level] = path % profile->locations.count;
    }
}

int main(void)
{
    AUTO_PROFILE struct profile *profile = profile_create();

    profile->kinds = 1 << KIND_HEAP;
    add_calls(profile);
    puts("| stacks | `export html`, s | for each stack, µs | page, MB |\n"
         "| ---: | ---: | ---: | ---: |");
    for (unsigned thousands = 100; thousands <= 800; thousands *= 2) {
        AUTO_FCLOSE FILE *out = tmpfile();
        struct error err;

        while (profile->stacks.count < thousands * 1000UL)
            add_stack(profile, profile->stacks.count);
        clock_t start = clock();

        if ((out ? view_html(out, stderr, profile, &(struct view_options){0}, &err)
                 : fail(&err, "cannot make a temporary file: %m")) < 0) {
            fprintf(stderr, "html_bench: %s\n", err.message);
            return 1;
        }
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;

        printf("| %u,000 | %.2f | %.1f | %.1f |\n", thousands, seconds, seconds * 1000 / thousands,
               (double)ftell(out) / 1e6);
    }
    return 0;
}
