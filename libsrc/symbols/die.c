#include "symbols/die.h"

bool die_first_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return dwarf_child(parent, child) == 0;
}

bool die_next_sibling(Dwarf_Die *die)
{
    const char *before = die->addr;

    return dwarf_siblingof(die, die) == 0 && (const char *)die->addr > before;
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    Dwarf_Die found;

    if (!dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), &found))
        return false;
    *target = found;
    return true;
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *value)
{
    Dwarf_Attribute found;

    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), value) == 0;
}

const char *die_linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute value;

    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &value)
                                ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &value));
}

const char *die_name(Dwarf_Die *die)
{
    return dwarf_diename(die) ?: "";
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
    Dwarf_Die at = *die, next;
    Dwarf_Attribute link;

    for (int i = 0; i < DIE_MAX_LINKS; i++, at = next)
        if (!dwarf_formref_die(dwarf_attr(&at, DW_AT_abstract_origin, &link)
                                   ?: dwarf_attr(&at, DW_AT_specification, &link),
                               &next))
            break;
    return at;
}

uint64_t die_element_count(Dwarf_Die *range)
{
    uint64_t count;

    if (die_number(range, DW_AT_count, &count))
        return count;
    return die_number(range, DW_AT_upper_bound, &count) ? count + 1 : 0;
}

static uint64_t small_product(uint64_t a, uint64_t b)
{
    return (a | b | a * b) <= UINT32_MAX ? a * b : 0;
}

/* dwarf_aggregate_size() fails on arrays in the units that dwz makes, which have no language. */
uint64_t die_size(Dwarf_Die *type)
{
    Dwarf_Die at = *type;
    uint64_t count = 1, size;

    for (int i = 0; i < DIE_MAX_LINKS && dwarf_peel_type(&at, &at) == 0; i++) {
        if (die_follow(&at, DW_AT_signature, &at))
            continue;
        if (dwarf_tag(&at) != DW_TAG_array_type)
            return dwarf_aggregate_size(&at, &size) == 0 ? small_product(count, size) : 0;
        if (die_number(&at, DW_AT_byte_size, &size))
            return small_product(count, size);
        die_each_child (range, &at)
            count = small_product(count, die_element_count(&range));
        if (!die_follow(&at, DW_AT_type, &at))
            break;
    }
    return 0;
}

bool die_is_c(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}
