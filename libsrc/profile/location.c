#include "profile/location.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"

bool location_is_python(const struct profile *profile, const struct profile_location *location)
{
    const char *path = profile_text(profile, profile->modules.items[location->module].path);

    return strcmp(path, PYTHON_PATH) == 0;
}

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

void location_drop_lines(struct profile *profile, struct profile_location *location)
{
    if (!location->frame_count)
        return;
    location->first_frame += location->frame_count - 1;
    location->frame_count = 1;
    profile->frames.items[location->first_frame].file = 0;
    profile->frames.items[location->first_frame].line = 0;
}

static char *module_and_offset(const struct profile *profile,
                               const struct profile_location *location, uint64_t offset)
{
    text_id path = profile->modules.items[location->module].path;

    return xasprintf("%s+0x%" PRIx64, path ? base_name(profile_text(profile, path)) : "[unknown]",
                     offset);
}

char *location_function(const struct profile *profile, const struct profile_location *location,
                        uint32_t index)
{
    text_id function = location_frame(profile, location, index).function;

    return function ? xstrdup(profile_text(profile, function))
                    : module_and_offset(profile, location,
                                        location->module_address - location->function_offset);
}

char *location_function_or_call(const struct profile *profile,
                                const struct profile_location *location, uint32_t index)
{
    return location_frame(profile, location, index).function
               ? location_function(profile, location, index)
               : module_and_offset(profile, location, location->module_address);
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

static bool is_operator_new(const char *function)
{
    static const char name[] = "operator new";

    return strncmp(function, name, strlen(name)) == 0 && strchr("([", function[strlen(name)]);
}

struct call_site stack_call_site(const struct profile *profile, const struct profile_stack *stack)
{
    struct call_site site = {.level = MIN(stack->allocator_depth, stack->depth)};

    for (; site.level < stack->depth; site.level++) {
        const struct profile_location *location =
            profile_stack_location(profile, stack, site.level);
        uint32_t count = location_frame_count(location);

        /* What is inlined into operator new belongs to it. */
        for (site.frame = count; site.frame > 0; site.frame--) {
            text_id function = location_frame(profile, location, site.frame - 1).function;

            if (is_operator_new(profile_text(profile, function)))
                break;
        }
        if (site.frame < count)
            break;
    }
    return site;
}
