#include "allocators/inlined.h"

#include "base/text.h"
#include "symbols/debug_info.h"
#include "symbols/image.h"

struct copy_search {
    Dwarf_Die function;
    const struct map *traced;
    long *entries_left;
};

/* Units may reach one header by different paths. */
static bool is_declared_alike(Dwarf_Die *a, Dwarf_Die *b)
{
    uint64_t line_a, line_b;

    if (die_declaration(a).addr == die_declaration(b).addr)
        return true;
    if (!die_number(a, DW_AT_decl_line, &line_a) || !die_number(b, DW_AT_decl_line, &line_b) ||
        line_a != line_b)
        return false;
    const char *file_a = dwarf_decl_file(a), *file_b = dwarf_decl_file(b);

    return file_a && file_b && strcmp(base_name(file_a), base_name(file_b)) == 0;
}

/* Each unit has an entry of its own for a function from a header. */
static bool is_the_function(struct copy_search *search, Dwarf_Die *die)
{
    if (strcmp(die_name(die), die_name(&search->function)) != 0)
        return false;
    const char *linkage = die_linkage_name(die), *wanted = die_linkage_name(&search->function);

    if (linkage || wanted)
        return linkage && wanted && strcmp(linkage, wanted) == 0;
    return is_declared_alike(die, &search->function);
}

/* 0 if it has no code. Linkers move the code that they drop to 0 or 1. */
static uint64_t start_of(Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;

    return dwarf_ranges(die, 0, &base, &start, &end) > 0 && start > 1 ? start : 0;
}

static bool holds_copy(struct copy_search *search, Dwarf_Die *parent, bool in_caller, int depth)
{
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_caller = in_caller;

        if ((*search->entries_left)-- <= 0)
            break;
        if (tag == DW_TAG_inlined_subroutine && in_caller && is_the_function(search, &child))
            return true;
        /* gcc splits a function, and may inline one part of it into the other. */
        if (tag == DW_TAG_subprogram)
            is_caller = start_of(&child) && !map_find(search->traced, start_of(&child)) &&
                        !is_the_function(search, &child);
        if (depth < DIE_MAX_DEPTH && holds_copy(search, &child, is_caller, depth + 1))
            return true;
    }
    return false;
}

bool function_is_inlined(struct symbolizer *symbolizer, struct module *module, uint64_t address,
                         const struct map *traced, long *entries_left)
{
    struct debug_info *info = image_debug_info(symbolizer_image(symbolizer, module));
    struct scopes scopes;
    Dwarf_Die unit;

    if (!info || !debug_info_scopes(info, address, &scopes) || !scopes.count ||
        !*die_name(&scopes.dies[0]) || !dwarf_diecu(&scopes.dies[0], &unit, NULL, NULL))
        return false;
    struct copy_search search = {scopes.dies[0], traced, entries_left};

    /* Its own unit is the likeliest, and the search may not get through the others. */
    if (holds_copy(&search, &unit, false, 0))
        return true;
    for (size_t i = 0; *entries_left > 0 && i < debug_info_unit_count(info); i++) {
        Dwarf_Die other = debug_info_unit(info, i);

        if (other.addr != unit.addr && holds_copy(&search, &other, false, 0))
            return true;
    }
    return false;
}
