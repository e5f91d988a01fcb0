#include "types/type.h"

enum {
    MAX_NAME_DEPTH = 8,
    MAX_DIMENSIONS = 8,
};

struct type type_of(struct annotated_code *code, Dwarf_Die *die)
{
    struct type type = {.code = code};

    return code && die_follow(die, DW_AT_type, &type.die) ? type : (struct type){0};
}

static bool is_class_tag(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* `alias` gets the last typedef on the way, and may be NULL. */
static struct type peel(struct type type, Dwarf_Die *alias)
{
    for (int i = 0; type.code && i < DIE_MAX_LINKS; i++) {
        int tag = dwarf_tag(&type.die);

        if (tag == DW_TAG_typedef && alias)
            *alias = type.die;
        if (tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
            tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type)
            type = type_of(type.code, &type.die);
        else if (!die_follow(&type.die, DW_AT_signature, &type.die))
            return type;
    }
    return (struct type){0};
}

struct type type_bare(struct type type)
{
    type = peel(type, NULL);
    if (type.code && is_class_tag(dwarf_tag(&type.die)) &&
        dwarf_hasattr(&type.die, DW_AT_declaration) && !die_is_c(&type.die)) {
        AUTO_FREE char *name = debug_info_qualified_name(type.code->info, &type.die);

        definitions_class(&type.code->definitions, name, &type.die);
    }
    return type;
}

int type_tag(struct type type)
{
    type = peel(type, NULL);
    return type.code ? dwarf_tag(&type.die) : 0;
}

uint64_t type_size(struct type type)
{
    type = type_bare(type);
    return type.code ? die_size(&type.die) : 0;
}

static char *name_within(struct type type, int depth);

static char *array_name(struct type array, int depth)
{
    char *name = name_within(type_of(array.code, &array.die), depth + 1);
    int dimensions = 0;

    die_each_child (range, &array.die) {
        AUTO_FREE char *before = name;
        size_t count = die_element_count(&range);

        name = count ? xasprintf("%s[%zu]", before, count) : xasprintf("%s[]", before);
        if (++dimensions == MAX_DIMENSIONS)
            break;
    }
    return name;
}

static char *pointer_name(struct type pointer, char sign, int depth)
{
    AUTO_FREE char *target = name_within(type_of(pointer.code, &pointer.die), depth + 1);

    return xasprintf("%s%s%c", target, target[strlen(target) - 1] == '*' ? "" : " ", sign);
}

static char *name_within(struct type type, int depth)
{
    Dwarf_Die alias = {0};

    type = peel(type, &alias);
    if (!type.code || depth > MAX_NAME_DEPTH)
        return xstrdup("void");
    if (*die_name(&type.die))
        return debug_info_qualified_name(type.code->info, &type.die);
    switch (dwarf_tag(&type.die)) {
    case DW_TAG_pointer_type:
        return pointer_name(type, '*', depth);
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return pointer_name(type, '&', depth);
    case DW_TAG_array_type:
        return array_name(type, depth);
    case DW_TAG_subroutine_type:
        return xstrdup("{function}");
    default:
        return debug_info_qualified_name(type.code->info, alias.addr ? &alias : &type.die);
    }
}

char *type_name(struct type type)
{
    return name_within(type, 0);
}

struct type type_pointee(struct type type)
{
    int tag = type_tag(type);

    if (tag != DW_TAG_pointer_type && tag != DW_TAG_reference_type &&
        tag != DW_TAG_rvalue_reference_type)
        return (struct type){0};
    type = peel(type, NULL);
    type = type_of(type.code, &type.die);
    return type_tag(type) ? type : (struct type){0};
}

struct type type_argument(struct annotated_code *code, Dwarf_Die *die, const char *name)
{
    die_each_child (child, die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
            (!name || strcmp(die_name(&child), name) == 0))
            return type_of(code, &child);
    return (struct type){0};
}

bool type_is_class(struct type type)
{
    return is_class_tag(type_tag(type));
}

bool type_is_byte(struct type type)
{
    return type_tag(type) && !type_is_class(type) && type_size(type) == 1;
}

bool type_equal(struct type a, struct type b)
{
    struct type bare_a = peel(a, NULL), bare_b = peel(b, NULL);

    if (!bare_a.code || !bare_b.code)
        return false;
    if (bare_a.die.addr == bare_b.die.addr)
        return true;
    if (strcmp(die_name(&bare_a.die), die_name(&bare_b.die)) != 0)
        return false;
    AUTO_FREE char *name_a = type_name(a), *name_b = type_name(b);

    return strcmp(name_a, name_b) == 0 && type_size(a) == type_size(b);
}

struct type function_parameter(struct annotated_code *code, Dwarf_Die *function, int number)
{
    Dwarf_Die declaration = die_declaration(function);

    die_each_child (child, &declaration)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && number-- == 0)
            return type_of(code, &child);
    return (struct type){0};
}

struct type function_constructs(struct annotated_code *code, Dwarf_Die *function)
{
    struct type self = type_pointee(function_parameter(code, function, 0));
    struct type bare = peel(self, NULL);

    if (!type_is_class(self) || die_is_c(function) || type_of(code, function).code)
        return (struct type){0};
    const char *name = die_name(function), *class_name = die_name(&bare.die);
    size_t length = strcspn(name, "<");

    return length && strcspn(class_name, "<") == length && memcmp(name, class_name, length) == 0
               ? self
               : (struct type){0};
}
