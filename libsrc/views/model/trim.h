/* --from, --skip, --own and --frames: which of a stack's frames a view shows. */
#pragma once

#include "views/model/names.h"
#include "views/model/view_options.h"

struct trim;

/* The profile must outlive it. */
struct trim *trim_create(const struct profile *profile, const struct view_options *options,
                         struct error *err);
void trim_destroy(struct trim *trim);

/* Checks the regular expressions alone. */
int trim_check(const struct view_options *options, struct error *err);

/* Whether --from lets the stack pass. */
bool trim_keeps(struct trim *trim, const struct profile_stack *stack);

/* Whether an option leaves out frame `index` of the location with this number. */
bool trim_hides(struct trim *trim, uint32_t location, uint32_t index);

/* Whether the location is to be shown as PYTHON_EVALUATOR, whose place it has taken. */
bool trim_shows_evaluator(const struct trim *trim, const struct profile_location *location);

/* What is left of a stack: the frames from `site` to `root` that are not hidden. */
struct trimmed_stack {
    struct call_site site; /* the innermost; its level is the stack's depth if none is left */
    struct call_site root; /* the outermost that may be shown */
    bool is_rooted;        /* by --from, so what is missing beyond `root` does not matter */
    bool is_emptied;       /* it had frames, and all are hidden */
};

struct trimmed_stack trim_stack(struct trim *trim, const struct profile_stack *stack);

/* What stands for the frames of an emptied stack, so that its bytes are still shown. */
static inline const char *trim_placeholder(const struct view_options *options)
{
    return options->own ? "[system]" : options->frames == FRAMES_PYTHON ? "[native]" : "[skipped]";
}
