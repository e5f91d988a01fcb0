#include "heap/graph/pointees.h"

#include "types/members.h"

enum {
    MAX_VISITS = 4096
};

/* Containers whose links have the type of a base, which the nodes derive from. */
static const struct linked_container {
    const char *name, *argument; /* the template parameter that is the element */
    const char *node, *link;
    const char *endings[2]; /* of the node's template arguments */
} linked_containers[] = {
    {"_Rb_tree<", "_Val", "_Rb_tree_node<", "_Rb_tree_node_base", {""}},
    {"_List_base<", "_Tp", "_List_node<", "_List_node_base", {""}},
    {"_Fwd_list_base<", "_Tp", "_Fwd_list_node<", "_Fwd_list_node_base", {""}},
    {"_Hashtable<", "_Value", "__detail::_Hash_node<", "_Hash_node_base", {", true", ", false"}},
};

/* What has been learnt on the way down to the pointer. */
struct descent {
    const char *link; /* the name of the type that stands for `node` */
    struct type node;
    struct pointee elements; /* without its type */
    int visits;
};

static bool is_named(struct type type, const char *prefix)
{
    return strncmp(die_name(&type.die), prefix, strlen(prefix)) == 0;
}

static struct type node_type(struct type container, const struct linked_container *kind)
{
    AUTO_FREE char *element =
        type_name(type_argument(container.code, &container.die, kind->argument));
    struct type node = {0}, found = {.code = container.code};

    for (size_t i = 0; i < ARRAY_SIZE(kind->endings) && kind->endings[i]; i++) {
        bool needs_space = !*kind->endings[i] && element[strlen(element) - 1] == '>';
        AUTO_FREE char *name = xasprintf("std::%s%s%s%s>", kind->node, element, kind->endings[i],
                                         needs_space ? " " : "");

        if (definitions_class(&container.code->definitions, name, &found.die))
            node = node.code ? (struct type){0} : found;
    }
    return node;
}

static void enter_class(struct descent *descent, struct type type)
{
    for (size_t i = 0; i < ARRAY_SIZE(linked_containers); i++) {
        const struct linked_container *kind = &linked_containers[i];
        bool is_node =
            is_named(type, strrchr(kind->node, ':') ? strrchr(kind->node, ':') + 1 : kind->node);

        if (is_node || is_named(type, kind->name)) {
            descent->link = kind->link;
            descent->node = is_node ? type : node_type(type, kind);
        }
    }
    if (is_named(type, "_Vector_base<"))
        descent->elements = (struct pointee){.is_array = true};
    if (is_named(type, "basic_string<char,"))
        descent->elements = (struct pointee){.is_array = true, .wrapper = "std::string"};
}

static struct pointee reach_pointer(const struct descent *descent, struct type pointer)
{
    struct pointee pointee = descent->elements;

    pointee.type = type_pointee(pointer);

    struct type bare = type_bare(pointee.type);

    if (bare.code && descent->link && !strcmp(die_name(&bare.die), descent->link))
        pointee.type = descent->node;
    return pointee;
}

static struct pointee descend(struct descent *descent, struct type type, uint64_t offset)
{
    struct member member;

    type = type_bare(type);
    /* A node has raw storage for its element. */
    if (type.code && (is_named(type, "__aligned_membuf<") || is_named(type, "__aligned_buffer<")))
        type = type_bare(type_argument(type.code, &type.die, NULL));
    if (!type.code || ++descent->visits > MAX_VISITS || type_tag(type) == DW_TAG_union_type)
        return (struct pointee){0};
    if (type_tag(type) == DW_TAG_array_type) {
        struct type element = type_of(type.code, &type.die);

        return type_size(element) ? descend(descent, element, offset % type_size(element))
                                  : (struct pointee){0};
    }
    if (!type_is_class(type))
        return offset ? (struct pointee){0} : reach_pointer(descent, type);
    enter_class(descent, type);
    die_each_child (child, &type.die) {
        if (!member_read(type.code, &child, &member) || member.bit_offset > offset * 8)
            continue;
        /* An empty base shares its place with a member, and an open array has no size. */
        bool is_open = !member.bit_size && type_tag(member.type) == DW_TAG_array_type;

        if (is_open || offset * 8 + 64 <= member.bit_offset + member.bit_size)
            return descend(descent, member.type, offset - member.bit_offset / 8);
    }
    return (struct pointee){0};
}

struct pointee pointee_at(struct type object, uint64_t offset)
{
    return descend(&(struct descent){0}, object, offset);
}
