#include "disasm/extents.h"

#include "elf/eh_frame.h"

static void read_eh_frame(struct extents *extents, const struct module *module)
{
    struct eh_frame frame;

    eh_frame_read(&frame, module);
    vec_each (function, &frame.functions)
        vec_push(&extents->described, {function->start, function->end,
                                       frame.commons.items[function->common].has_handlers});
    eh_frame_deinit(&frame);
}

static void add_symbol(const struct function_symbol *symbol, void *context)
{
    struct extents *extents = context;

    if (symbol->address < symbol->address + symbol->size)
        vec_push(&extents->named, {symbol->address, symbol->address + symbol->size, false});
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct extent *)a)->start, ((const struct extent *)b)->start);
}

void extents_init(struct extents *extents, struct symbolizer *symbolizer, struct module *module)
{
    *extents = (struct extents){0};
    read_eh_frame(extents, module);
    symbolizer_each_function(symbolizer, module, SYMBOLS_OWN, add_symbol, extents);
    vec_sort(&extents->named, by_start);
}

void extents_deinit(struct extents *extents)
{
    vec_deinit(&extents->described);
    vec_deinit(&extents->named);
}

static int locate(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct extent *extent = item;

    return address < extent->start ? -1 : address >= extent->end;
}

static const struct extent *search(const struct extent *sorted, size_t count, uint64_t address)
{
    return count ? bsearch(&address, sorted, count, sizeof(*sorted), locate) : NULL;
}

const struct extent *extents_find(const struct extents *extents, uint64_t address)
{
    return search(extents->described.items, extents->described.count, address)
               ?: search(extents->named.items, extents->named.count, address);
}

bool extents_is_start(const struct extents *extents, uint64_t address)
{
    const struct extent *extent = extents_find(extents, address);

    return extent && extent->start == address;
}
