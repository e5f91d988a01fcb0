#include "types/trail.h"

#include <sys/param.h>

bool trail_read(struct trail *trail, uint32_t level, struct trail_level *found)
{
    if (level >= TRAIL_MAX_LEVELS)
        return false;
    trail->levels_read = MAX(trail->levels_read, level + 1);
    if (level >= trail->stack->depth)
        return false;
    const struct profile_location *location =
        profile_stack_location(trail->profile, trail->stack, level);
    struct image *image = trail->images[location->module];

    if (!image || location->interrupted)
        return false;
    *found = (struct trail_level){annotated_code_in(trail->codes, image), location->module_address,
                                  location};
    return true;
}

/* The location has a frame for the function, and one for each inlined call that has a name. */
static bool has_frame(struct scopes *scopes)
{
    Dwarf_Die *die = &scopes->dies[scopes->count];

    return !scopes->count || (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
                              (*die_name(die) || die_linkage_name(die)));
}

bool trail_next(struct trail *trail, struct trail_function *function)
{
    struct scopes *scopes = &function->scopes;

    if (!function->inlined) {
        function->level += function->name != NULL;
        function->frame = 0;
        if (!trail_read(trail, function->level, &function->at))
            return false;
        if (function->at.code->info)
            debug_info_scopes(function->at.code->info, function->at.return_address - 1, scopes);
    }
    const struct profile_location *location = function->at.location;

    function->die = (Dwarf_Die){0};
    while (scopes->count && !function->die.addr) {
        scopes->count--;
        if (has_frame(scopes))
            function->die = scopes->dies[scopes->count];
    }
    function->inlined = scopes->count;
    function->name = "";
    if (function->frame < location->frame_count)
        function->name = profile_text(
            trail->profile,
            trail->profile->frames.items[location->first_frame + function->frame++].function);
    return true;
}
