#include "profile/location.h"

#include <inttypes.h>

#include "base/text.h"

struct profile_frame location_frame(const struct profile *profile,
                                    const struct profile_location *location, uint32_t index)
{
    struct profile_frame frame = {0};

    if (location->frame_count)
        frame = profile->frames.items[location->first_frame + index];
    if (!frame.function && index + 1 == location_frame_count(location))
        frame.function = location->symbol;
    return frame;
}

static char *module_and_offset(const struct profile *profile,
                               const struct profile_location *location)
{
    text_id path = profile->modules.items[location->module].path;

    return xasprintf("%s+0x%" PRIx64, path ? base_name(profile_text(profile, path)) : "[unknown]",
                     location->module_address);
}

char *location_function(const struct profile *profile, const struct profile_location *location,
                        uint32_t index)
{
    text_id function = location_frame(profile, location, index).function;

    return function ? xstrdup(profile_text(profile, function))
                    : module_and_offset(profile, location);
}

char *profile_debug_problem(const struct profile *profile)
{
    const struct profile_module *first = NULL;
    bool several = false;

    vec_each (module, &profile->modules) {
        if (!module->debug_problem)
            continue;
        first = first ?: module;
        several |= module->path != first->path;
    }
    if (!first)
        return NULL;
    return xasprintf("the debug info of %s%s was not read: %s",
                     base_name(profile_text(profile, first->path)), several ? " and others" : "",
                     profile_text(profile, first->debug_problem));
}
