#include "views/model/filter.h"

#include "suppress/suppressor.h"
#include "views/model/expressions.h"
#include "views/model/names.h"

enum match {
    MATCH_TRIED = 1,
    MATCH_FOCUS = 2,
    MATCH_IGNORE = 4,
};

struct filter {
    const struct profile *profile;
    struct expressions focus, ignore;
    struct suppressions suppressions;
    struct suppressor *suppressor; /* NULL without --suppress */
    uint8_t *locations;            /* enum match */
    bool found_focus;
};

int filter_check(const struct view_options *options, struct error *err)
{
    return expressions_check("--focus", options->focus, err)
               ?: expressions_check("--ignore", options->ignore, err);
}

struct filter *filter_create(const struct profile *profile, const struct view_options *options,
                             struct error *err)
{
    struct filter *filter = xcalloc(1, sizeof(*filter));
    int status = expressions_init(&filter->focus, "--focus", options->focus, err)
                     ?: expressions_init(&filter->ignore, "--ignore", options->ignore, err);

    for (size_t i = 0; status == 0 && i < options->suppress.count; i++)
        status = suppressions_read(&filter->suppressions, options->suppress.items[i], err);
    if (status < 0) {
        filter_destroy(filter);
        return NULL;
    }
    filter->profile = profile;
    if (options->suppress.count)
        filter->suppressor = suppressor_create(&filter->suppressions, profile);
    filter->locations = xcalloc(profile->locations.count, sizeof(*filter->locations));
    return filter;
}

void filter_destroy(struct filter *filter)
{
    expressions_deinit(&filter->focus);
    expressions_deinit(&filter->ignore);
    suppressor_destroy(filter->suppressor);
    suppressions_deinit(&filter->suppressions);
    free(filter->locations);
    free(filter);
}

static unsigned match_gap(const struct filter *filter, const char *name)
{
    return (expressions_match(&filter->focus, name) ? MATCH_FOCUS : 0) |
           (expressions_match(&filter->ignore, name) ? MATCH_IGNORE : 0);
}

/* Its frames from `first` outwards. */
static unsigned match_location(struct filter *filter, uint32_t id, uint32_t first)
{
    const struct profile *profile = filter->profile;
    const struct profile_location *location = &profile->locations.items[id];
    unsigned matches = 0;

    for (uint32_t i = first; i < location_frame_count(location); i++) {
        matches |= expressions_match_frame(&filter->focus, profile, location, i) ? MATCH_FOCUS : 0;
        matches |=
            expressions_match_frame(&filter->ignore, profile, location, i) ? MATCH_IGNORE : 0;
    }
    return matches;
}

enum verdict filter_judge(struct filter *filter, const struct profile_stack *stack, uint8_t *kinds)
{
    const struct profile *profile = filter->profile;
    unsigned matches = 0;

    if (stack->root != ROOT_WHOLE)
        matches = match_gap(filter, stack_root_names[stack->root]);
    /* Not the allocator's own frames, which no view shows. */
    struct call_site site = stack_call_site(profile, stack);

    for (uint32_t level = site.level; level < stack->depth; level++) {
        uint32_t id = profile->stack_locations.items[stack->first + level];

        if (level == site.level && site.frame) {
            matches |= match_location(filter, id, site.frame);
            continue;
        }
        if (!filter->locations[id])
            filter->locations[id] = MATCH_TRIED | match_location(filter, id, 0);
        matches |= filter->locations[id];
    }
    *kinds = filter->suppressor ? suppressor_takes(filter->suppressor, stack, site.level) : 0;
    filter->found_focus |= (matches & MATCH_FOCUS) != 0;
    if (matches & MATCH_IGNORE || (filter->focus.count && !(matches & MATCH_FOCUS)))
        return VERDICT_LEFT_OUT;
    return *kinds ? VERDICT_SUPPRESSED : VERDICT_KEPT;
}

bool filter_found_focus(const struct filter *filter)
{
    return filter->found_focus;
}
