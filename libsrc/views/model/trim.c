#include "views/model/trim.h"

#include "views/model/expressions.h"
#include "views/model/own_code.h"

enum mark {
    MARK_ROOT = 1, /* matches --from */
    MARK_HIDDEN = 2,
};

struct trim {
    const struct profile *profile;
    struct expressions from, skip;
    enum frame_choice frames;
    struct own_code *own; /* NULL without --own */
    size_t *first_marks;  /* for each location: 1 + an index into `marks`, or 0 until it is met */
    VEC(uint8_t) marks;
};

int trim_check(const struct view_options *options, struct error *err)
{
    return expressions_check("--from", options->from, err)
               ?: expressions_check("--skip", options->skip, err);
}

struct trim *trim_create(const struct profile *profile, const struct view_options *options,
                         struct error *err)
{
    struct trim *trim = xcalloc(1, sizeof(*trim));

    if (expressions_init(&trim->from, "--from", options->from, err) < 0 ||
        expressions_init(&trim->skip, "--skip", options->skip, err) < 0) {
        trim_destroy(trim);
        return NULL;
    }
    trim->profile = profile;
    trim->frames = options->frames;
    trim->own = options->own ? own_code_create(profile) : NULL;
    trim->first_marks = xcalloc(profile->locations.count, sizeof(*trim->first_marks));
    return trim;
}

void trim_destroy(struct trim *trim)
{
    if (!trim)
        return;
    expressions_deinit(&trim->from);
    expressions_deinit(&trim->skip);
    own_code_destroy(trim->own);
    free(trim->first_marks);
    vec_deinit(&trim->marks);
    free(trim);
}

/* Among native frames, the outermost Python frame of each evaluator stays, to stand for it. */
static bool is_wrong_kind(const struct trim *trim, const struct profile_location *location)
{
    if (!location_is_python(trim->profile, location))
        return trim->frames == FRAMES_PYTHON;
    return trim->frames == FRAMES_NATIVE && (!location->is_python_entry || trim->own ||
                                             expressions_match(&trim->skip, PYTHON_EVALUATOR));
}

bool trim_shows_evaluator(const struct trim *trim, const struct profile_location *location)
{
    return trim->frames == FRAMES_NATIVE && location->is_python_entry;
}

static unsigned marks_of(struct trim *trim, uint32_t id, uint32_t index)
{
    const struct profile *profile = trim->profile;
    const struct profile_location *location = &profile->locations.items[id];

    if (!trim->first_marks[id]) {
        trim->first_marks[id] = trim->marks.count + 1;
        for (uint32_t i = 0; i < location_frame_count(location); i++) {
            bool is_root = expressions_match_frame(&trim->from, profile, location, i);
            bool is_hidden = is_wrong_kind(trim, location) ||
                             (trim->own && !own_code_has(trim->own, location, i)) ||
                             expressions_match_frame(&trim->skip, profile, location, i);

            vec_push(&trim->marks, (is_root ? MARK_ROOT : 0) | (is_hidden ? MARK_HIDDEN : 0));
        }
    }
    return trim->marks.items[trim->first_marks[id] - 1 + index];
}

bool trim_hides(struct trim *trim, uint32_t location, uint32_t index)
{
    return (trim->own || trim->skip.count || trim->frames) &&
           marks_of(trim, location, index) & MARK_HIDDEN;
}

static uint32_t location_at(const struct trim *trim, const struct profile_stack *stack,
                            uint32_t level)
{
    return trim->profile->stack_locations.items[stack->first + level];
}

static uint32_t frames_at(const struct trim *trim, const struct profile_stack *stack,
                          uint32_t level)
{
    return location_frame_count(profile_stack_location(trim->profile, stack, level));
}

/* The outermost frame that matches --from. The allocator's own frames do not count. */
static bool find_root(struct trim *trim, const struct profile_stack *stack, struct call_site site,
                      struct call_site *root)
{
    for (uint32_t level = stack->depth; level-- > site.level;) {
        for (uint32_t i = frames_at(trim, stack, level);
             i-- > (level == site.level ? site.frame : 0);) {
            if (marks_of(trim, location_at(trim, stack, level), i) & MARK_ROOT) {
                *root = (struct call_site){level, i};
                return true;
            }
        }
    }
    return false;
}

static bool gap_is_root(const struct trim *trim, const struct profile_stack *stack)
{
    return stack->root != ROOT_WHOLE &&
           expressions_match(&trim->from, stack_root_names[stack->root]);
}

bool trim_keeps(struct trim *trim, const struct profile_stack *stack)
{
    struct call_site root;

    return !trim->from.count || gap_is_root(trim, stack) ||
           find_root(trim, stack, stack_call_site(trim->profile, stack), &root);
}

struct trimmed_stack trim_stack(struct trim *trim, const struct profile_stack *stack)
{
    struct trimmed_stack left = {.site = stack_call_site(trim->profile, stack)};
    struct call_site *site = &left.site;

    if (site->level == stack->depth)
        return left;
    left.root = (struct call_site){stack->depth - 1, frames_at(trim, stack, stack->depth - 1) - 1};
    left.is_rooted =
        trim->from.count && !gap_is_root(trim, stack) && find_root(trim, stack, *site, &left.root);
    while (trim_hides(trim, location_at(trim, stack, site->level), site->frame)) {
        if (site->level == left.root.level && site->frame == left.root.frame) {
            *site = (struct call_site){.level = stack->depth};
            left.is_emptied = true;
            break;
        }
        if (++site->frame == frames_at(trim, stack, site->level))
            *site = (struct call_site){.level = site->level + 1};
    }
    return left;
}
