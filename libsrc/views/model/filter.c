#include "views/model/filter.h"

#include <math.h>
#include <regex.h>
#include <sys/param.h>

#include "suppress/suppressor.h"
#include "views/model/names.h"

enum {
    MAX_EXPRESSION = 4096,
    MAX_GROUP_DEPTH = 64,
};

enum match {
    MATCH_TRIED = 1,
    MATCH_FOCUS = 2,
    MATCH_IGNORE = 4,
};

struct expressions {
    regex_t *items;
    size_t count;
};

struct filter {
    const struct profile *profile;
    struct expressions focus, ignore;
    struct suppressions suppressions;
    struct suppressor *suppressor; /* NULL without --suppress */
    uint8_t *locations;            /* enum match */
    bool found_focus;
    struct pool functions;
    VEC(uint8_t) function_matches; /* a function has many locations, and matching is slow */
};

static void expressions_deinit(struct expressions *list)
{
    for (size_t i = 0; i < list->count; i++)
        regfree(&list->items[i]);
    free(list->items);
}

/* The place of the ] that closes the list at `at`, or of the last character. */
static const char *end_of_list(const char *at)
{
    at += 1 + (at[1] == '^');
    return (*at ? strchr(at + 1, ']') : NULL) ?: at + strlen(at) - 1;
}

/* regcomp() writes every repeat out, so nested ones multiply. Reads to the end of a group. */
static double written_out_size(const char **at, int depth)
{
    double size = 0, last = 0;

    for (; **at && (**at != ')' || !depth) && size <= MAX_EXPRESSION; *at += !!**at) {
        if (**at == '{' || **at == '+') {
            size_t length = **at == '{' ? strspn(*at + 1, "0123456789,") : 0;
            const char *comma = memchr(*at, ',', length);
            double copies = !length ? 2 : strtod((comma ?: *at) + 1, NULL) + ((*at)[length] == ',');

            size += last * MAX(copies - 1, 0);
            last *= MAX(copies, 1);
            *at += length + ((*at)[length + 1] == '}');
        } else if (**at == '(') {
            ++*at;
            size += last = depth < MAX_GROUP_DEPTH ? 1 + written_out_size(at, depth + 1) : INFINITY;
        } else if (!strchr("*?", **at)) {
            *at = **at == '[' ? end_of_list(*at) : *at + (**at == '\\' && (*at)[1]);
            size += last = 1;
        }
    }
    return size;
}

static int expressions_init(struct expressions *list, const char *option, struct text_list texts,
                            struct error *err)
{
    list->items = xcalloc(texts.count, sizeof(*list->items));
    for (list->count = 0; list->count < texts.count; list->count++) {
        const char *text = texts.items[list->count];

        if (written_out_size(&(const char *){text}, 0) > MAX_EXPRESSION)
            return fail(err,
                        "%s takes up to %d characters once its repeats are written out, in groups "
                        "up to %d deep; use * for a long repeat, or give the option several times",
                        option, MAX_EXPRESSION, MAX_GROUP_DEPTH);
        int status = regcomp(&list->items[list->count], text, REG_EXTENDED | REG_NOSUB);
        char reason[128];

        if (!status)
            continue;
        regerror(status, &list->items[list->count], reason, sizeof(reason));
        return fail(err,
                    "%s '%s' is not a regular expression: %s; put \\ before a literal ( [ * or +",
                    option, text, reason);
    }
    return 0;
}

static bool expressions_match(const struct expressions *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (regexec(&list->items[i], name, 0, NULL, 0) == 0)
            return true;
    return false;
}

static int compile(struct filter *filter, const struct view_options *options, struct error *err)
{
    if (expressions_init(&filter->focus, "--focus", options->focus, err) < 0)
        return -1;
    return expressions_init(&filter->ignore, "--ignore", options->ignore, err);
}

int filter_check(const struct view_options *options, struct error *err)
{
    struct filter *filter = xcalloc(1, sizeof(*filter));
    int status = compile(filter, options, err);

    filter_destroy(filter);
    return status;
}

struct filter *filter_create(const struct profile *profile, const struct view_options *options,
                             struct error *err)
{
    struct filter *filter = xcalloc(1, sizeof(*filter));
    int status = compile(filter, options, err);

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
    pool_deinit(&filter->functions);
    vec_deinit(&filter->function_matches);
    free(filter->locations);
    free(filter);
}

static unsigned match_function(struct filter *filter, const char *name)
{
    uint32_t id = pool_add_text(&filter->functions, name);

    if (id == filter->function_matches.count)
        vec_push(&filter->function_matches,
                 (expressions_match(&filter->focus, name) ? MATCH_FOCUS : 0) |
                     (expressions_match(&filter->ignore, name) ? MATCH_IGNORE : 0));
    return filter->function_matches.items[id];
}

/* Its frames from `first` outwards. */
static unsigned match_location(struct filter *filter, uint32_t id, uint32_t first)
{
    const struct profile *profile = filter->profile;
    const struct profile_location *location = &profile->locations.items[id];
    unsigned matches = 0;

    for (uint32_t i = first; i < location_frame_count(location); i++) {
        AUTO_FREE char *name = location_function(profile, location, i);

        matches |= match_function(filter, name);
    }
    return matches;
}

enum verdict filter_judge(struct filter *filter, const struct profile_stack *stack, uint8_t *kinds)
{
    const struct profile *profile = filter->profile;
    unsigned matches = 0;

    if (stack->root != ROOT_WHOLE)
        matches = match_function(filter, stack_root_names[stack->root]);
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
