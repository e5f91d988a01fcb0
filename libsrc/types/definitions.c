#include "types/definitions.h"

#define AMBIGUOUS UINT64_MAX

enum {
    MAX_NESTING = 16
};

struct walk {
    struct definitions *definitions;
    const char *reached; /* damaged links must not lead to an entry twice */
};

void definitions_deinit(struct definitions *definitions)
{
    map_deinit(&definitions->indexed);
    vec_deinit(&definitions->dies);
    map_deinit(&definitions->classes);
    vec_deinit(&definitions->variables);
    vec_deinit(&definitions->by_size);
}

/* Can be continued, so a name's hash follows from that of its namespace. */
static uint64_t hash_more(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash + (unsigned char)*text) * 0x9e3779b97f4a7c15 ^ hash >> 29;
    return hash;
}

bool variable_address(Dwarf_Die *variable, uint64_t *address)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &location), &ops, &count) ||
        count != 1)
        return false;
    *address = ops->number;
    if (ops->atom == DW_OP_addrx || ops->atom == DW_OP_GNU_addr_index)
        return !dwarf_getlocation_attr(&location, ops, &indexed) &&
               !dwarf_formaddr(&indexed, address);
    return ops->atom == DW_OP_addr;
}

static void add_variable(struct definitions *definitions, Dwarf_Die *variable)
{
    uint64_t address;
    Dwarf_Die type;

    if (variable_address(variable, &address) && address &&
        die_follow(variable, DW_AT_type, &type)) {
        ranges_add(&definitions->variables, address, address + die_size(&type),
                   definitions->dies.count);
        vec_push(&definitions->dies, *variable);
    }
}

static void add_class(struct definitions *definitions, Dwarf_Die *type, uint64_t hash)
{
    bool added;
    uint64_t *index = map_insert(&definitions->classes, hash, &added);
    int size = dwarf_bytesize(type);

    if (!added && *index != AMBIGUOUS && *die_name(type) &&
        size == dwarf_bytesize(&definitions->dies.items[*index]))
        return;
    *index = added ? definitions->dies.count : AMBIGUOUS;
    ranges_add(&definitions->by_size, size, size + 1LL, definitions->dies.count);
    vec_push(&definitions->dies, *type);
}

static void add_children(struct walk *walk, Dwarf_Die *parent, uint64_t prefix, int depth)
{
    die_each_child (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type;

        if ((char *)child.addr <= walk->reached)
            return;
        walk->reached = child.addr;
        if (tag == DW_TAG_variable && dwarf_hasattr(&child, DW_AT_location))
            add_variable(walk->definitions, &child);
        if (tag != DW_TAG_namespace && (!is_class || dwarf_hasattr(&child, DW_AT_declaration)))
            continue;
        uint64_t hash = hash_more(prefix, die_name(&child));

        if (is_class)
            add_class(walk->definitions, &child, hash);
        else if (depth < MAX_NESTING)
            add_children(walk, &child, hash_more(hash, "::"), depth + 1);
    }
}

static void add_unit(struct definitions *definitions, Dwarf_Die *unit)
{
    bool added;

    map_insert(&definitions->indexed, (uintptr_t)unit->addr, &added);
    /* In C one name may mean another type in each file, so its structs get hashes of no use. */
    if (added)
        add_children(&(struct walk){definitions, NULL}, unit, die_is_c(unit), 0);
}

static void add_all(struct definitions *definitions)
{
    if (TAKE_LEAVING(definitions->whole, true))
        return;
    for (size_t i = 0; i < debug_info_unit_count(definitions->info); i++) {
        Dwarf_Die unit = debug_info_unit(definitions->info, i);

        add_unit(definitions, &unit);
    }
    ranges_sort(&definitions->variables);
    ranges_sort(&definitions->by_size);
}

const struct range *definitions_next_of_size(struct definitions *definitions, uint64_t size,
                                             const struct range *after, Dwarf_Die *type)
{
    add_all(definitions);
    const struct range *range = ranges_next(&definitions->by_size, size, after);

    if (range)
        *type = definitions->dies.items[range->value];
    return range;
}

bool definitions_class(struct definitions *definitions, const char *name, Dwarf_Die *type)
{
    add_all(definitions);
    const uint64_t *index = map_find(&definitions->classes, hash_more(0, name));

    if (!index || *index == AMBIGUOUS)
        return false;
    *type = definitions->dies.items[*index];
    return true;
}

bool definitions_variable(struct definitions *definitions, Dwarf_Die *near, uint64_t address,
                          Dwarf_Die *variable, uint64_t *offset)
{
    size_t before = definitions->variables.count;
    Dwarf_Die unit;

    if (dwarf_diecu(near, &unit, NULL, NULL))
        add_unit(definitions, &unit);
    if (definitions->variables.count != before)
        ranges_sort(&definitions->variables);
    if (!ranges_next(&definitions->variables, address, NULL))
        add_all(definitions);
    const struct range *range = ranges_next(&definitions->variables, address, NULL);

    if (range) {
        *variable = definitions->dies.items[range->value];
        *offset = address - range->start;
    }
    return range;
}
