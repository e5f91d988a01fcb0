#include "symbols/function_starts.h"

#include "elf/eh_frame.h"
#include "symbols/ranges.h"

static range_set *read_functions(const struct module *module)
{
    range_set *functions = xcalloc(1, sizeof(*functions));
    struct eh_frame frame;

    eh_frame_read(&frame, module);
    eh_frame_add_debug_frame(&frame, module);
    vec_each (function, &frame.functions)
        ranges_add(functions, function->start, function->end, 0);
    ranges_sort(functions);
    eh_frame_deinit(&frame);
    return functions;
}

void function_starts_deinit(struct function_starts *starts)
{
    map_each (entry, &starts->modules) {
        range_set *functions = (range_set *)entry->value;

        vec_deinit(functions);
        free(functions);
    }
    map_deinit(&starts->modules);
}

bool function_starts_find(struct function_starts *starts, const struct module *module,
                          uint64_t address, uint64_t *start)
{
    uint64_t *functions = map_insert(&starts->modules, (uintptr_t)module, NULL);

    if (!*functions)
        *functions = (uintptr_t)read_functions(module);
    const struct range *function = ranges_next((range_set *)*functions, address, NULL);

    if (function)
        *start = function->start;
    return function;
}
