#include "types/members.h"

enum {
    /* Damaged DWARF can make a type contain itself many times over. */
    MAX_VISITS = 512
};

/* False for a virtual base, whose place is computed at run time. */
static bool byte_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;

    *offset = 0;
    return !dwarf_attr(die, DW_AT_data_member_location, &location) ||
           dwarf_formudata(&location, offset) == 0;
}

static bool has_place(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);

    return (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
           !dwarf_hasattr(die, DW_AT_declaration);
}

bool member_read(struct annotated_code *code, Dwarf_Die *die, struct member *member)
{
    uint64_t offset, from_top, unit;

    if (!has_place(die) || !byte_offset(die, &offset))
        return false;
    *member = (struct member){.name = die_name(die),
                              .type = type_of(code, die),
                              .bit_offset = offset * 8,
                              .is_base = dwarf_tag(die) == DW_TAG_inheritance};
    if (!die_number(die, DW_AT_bit_size, &member->bit_size)) {
        member->bit_size = type_size(member->type) * 8;
    } else if (die_number(die, DW_AT_bit_offset, &from_top)) {
        /* The older form counts from the top bit of the storage unit. */
        if (!die_number(die, DW_AT_byte_size, &unit))
            unit = type_size(member->type);
        member->bit_offset += unit * 8 - from_top - member->bit_size;
    } else {
        die_number(die, DW_AT_data_bit_offset, &member->bit_offset);
    }
    return true;
}

static struct type pointee_at(struct type type, uint64_t offset, uint64_t step, int *visits)
{
    int tag = type_tag(type);
    uint64_t size = type_size(type), start;

    if (++*visits > MAX_VISITS || tag == DW_TAG_union_type ||
        (offset >= size && (size || tag != DW_TAG_array_type)))
        return (struct type){0};
    type = type_bare(type);
    if (tag == DW_TAG_array_type) {
        type = type_of(type.code, &type.die);
        size = type_size(type);
        return size ? pointee_at(type, offset % size, step % size ? step : 0, visits)
                    : (struct type){0};
    }
    if (!type_is_class(type))
        return offset || step ? (struct type){0} : type_pointee(type);
    die_each_child (child, &type.die) {
        if (!has_place(&child) || !byte_offset(&child, &start) || start > offset)
            continue;
        struct type member = type_of(type.code, &child), found = {0};

        /* Most members are too small to matter, which their own entry shows cheaply. */
        if (start == offset || type_is_class(member) || type_tag(member) == DW_TAG_array_type)
            found = pointee_at(member, offset - start, step, visits);
        if (found.code)
            return found;
    }
    return (struct type){0};
}

struct type members_pointee_at(struct type type, uint64_t offset, uint64_t step)
{
    return pointee_at(type, offset, step, &(int){0});
}

static bool begins_with(struct type outer, struct type inner, int *visits)
{
    uint64_t start;

    if (type_equal(outer, inner))
        return true;
    outer = type_bare(outer);
    if (++*visits > MAX_VISITS || !outer.code)
        return false;
    if (type_tag(outer) == DW_TAG_array_type)
        return begins_with(type_of(outer.code, &outer.die), inner, visits);
    die_each_child (child, &outer.die) {
        if (!has_place(&child) || !byte_offset(&child, &start))
            continue;
        if (start && dwarf_tag(&child) == DW_TAG_member)
            break;
        if (!start && begins_with(type_of(outer.code, &child), inner, visits))
            return true;
    }
    return false;
}

bool members_begin_with(struct type outer, struct type inner)
{
    return begins_with(outer, inner, &(int){0});
}

static bool has_class(struct type type, uint64_t size, bool (*fits)(struct type, struct type))
{
    struct type other = {.code = type.code};

    if (!type_is_class(type))
        return false;
    for (const struct range *at = NULL;
         (at = definitions_next_of_size(&type.code->definitions, size, at, &other.die));)
        if (fits(other, type))
            return true;
    return false;
}

bool members_extend_to(struct type type, uint64_t size)
{
    return has_class(type, size, members_begin_with);
}

static bool derives_from(struct type derived, struct type base)
{
    die_each_child (child, &derived.die)
        if (dwarf_tag(&child) == DW_TAG_inheritance &&
            members_begin_with(type_of(derived.code, &child), base))
            return true;
    return false;
}

bool members_have_lookalike(struct type type)
{
    return has_class(type, type_size(type), derives_from);
}

bool members_have_vtable(struct type type)
{
    type = type_bare(type);
    return type.code && dwarf_hasattr(&type.die, DW_AT_containing_type);
}

bool members_end_open(struct type type)
{
    struct type last = {0};

    type = type_bare(type);
    if (!type_is_class(type) || type_tag(type) == DW_TAG_union_type)
        return false;
    die_each_child (child, &type.die)
        if (has_place(&child))
            last = type_of(type.code, &child);
    if (type_tag(last) != DW_TAG_array_type)
        return false;
    last = type_bare(last);
    return type_size(last) <= type_size(type_of(last.code, &last.die));
}

bool members_link_to_self(struct type type)
{
    type = type_bare(type);
    if (!type_is_class(type))
        return false;
    die_each_child (child, &type.die)
        if (has_place(&child) && type_equal(type_pointee(type_of(type.code, &child)), type))
            return true;
    return false;
}
