#include "types/type_export.h"

#include "types/members.h"
#include "types/standard_library.h"

enum {
    MAX_MEMBERS = 1 << 14,
    MAX_VISITS = 1 << 16,
};

static const char *const evidence_names[EVIDENCE_COUNT] = {
    [BY_ALLOCATOR] = "allocator", [BY_CONSTRUCTOR] = "constructor", [BY_VARIABLE] = "variable",
    [BY_RETURN] = "return type",  [BY_MEMBER] = "member",           [BY_PARAMETER] = "parameter",
    [BY_FUNCTION] = "function",
};

void exporter_deinit(struct exporter *exporter)
{
    pool_deinit(&exporter->types);
    map_deinit(&exporter->layouts);
}

static text_id intern_name(struct profile *profile, struct type type)
{
    AUTO_FREE char *name = type_name(type);

    return profile_intern(profile, name);
}

struct layout {
    struct profile *profile;
    size_t first;
    uint64_t bits;
    int visits;
};

static void add_member(struct layout *layout, const char *name, struct type type, uint64_t offset,
                       uint64_t size)
{
    if (offset <= layout->bits && size <= layout->bits - offset &&
        layout->profile->members.count - layout->first < MAX_MEMBERS)
        vec_push(&layout->profile->members, {profile_intern(layout->profile, name),
                                             intern_name(layout->profile, type), offset, size});
}

/* A base's members stand in its place: it may be empty, and its padding may be reused. */
static bool add_members(struct layout *layout, struct type type, uint64_t start, int depth)
{
    struct member member;

    type = type_bare(type);
    if (!type_is_class(type) || !type_size(type) || depth > DIE_MAX_LINKS)
        return false;
    die_each_child (child, &type.die) {
        int tag = dwarf_tag(&child);

        if (++layout->visits > MAX_VISITS || tag == DW_TAG_variant_part)
            return false;
        if (!member_read(type.code, &child, &member)) {
            if (tag == DW_TAG_inheritance)
                return false;
        } else if (member.is_base) {
            if (!add_members(layout, member.type, start + member.bit_offset, depth + 1))
                return false;
        } else if (member.bit_size || type_tag(member.type) == DW_TAG_array_type) {
            add_member(layout, member.name, member.type, start + member.bit_offset,
                       member.bit_size);
        } else if (!type_bare(member.type).code ||
                   !dwarf_hasattr(&member.type.die, DW_AT_byte_size)) {
            return false;
        }
    }
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const struct profile_member *a = left, *b = right;

    return COMPARE(a->bit_offset, b->bit_offset) ?: COMPARE(a->name, b->name);
}

/* A layout with a part missing would show it as a hole, so it is whole or absent. */
static void describe_members(struct exporter *exporter, struct type type, struct profile_type *out)
{
    __auto_type members = &exporter->profile->members;
    bool added;
    uint64_t *known = map_insert(&exporter->layouts, out->size << 32 | out->name, &added);

    if (added) {
        struct layout layout = {exporter->profile, members->count, out->size * 8, 0};

        if (!add_members(&layout, type, 0, 0))
            members->count = layout.first;
        size_t count = members->count - layout.first;

        if (count)
            qsort(members->items + layout.first, count, sizeof(*members->items), by_offset);
        *known = layout.first << 32 | count;
    }
    out->first_member = *known >> 32;
    out->member_count = (uint32_t)*known;
}

struct profile_type exporter_describe(struct exporter *exporter, const struct verdict *verdict)
{
    struct profile *profile = exporter->profile;
    struct profile_type out = {.name = profile_intern(profile, verdict->builtin),
                               .wrapper = profile_intern(profile, verdict->wrapper),
                               .evidence =
                                   profile_intern(profile, evidence_names[verdict->evidence]),
                               .size = verdict->size,
                               .stride = verdict->size,
                               .header = verdict->header};
    struct type type = verdict->type;

    if (!type.code)
        return out;
    struct type payload = standard_library_payload(type);

    if (type_size(payload) && type_size(payload) <= out.stride) {
        out.wrapper = intern_name(profile, type);
        out.size = type_size(payload);
        type = payload;
    }
    out.name = intern_name(profile, type);
    describe_members(exporter, type, &out);
    return out;
}

uint32_t exporter_add(struct exporter *exporter, const struct profile_type *type)
{
    uint64_t key[] = {type->name, type->wrapper, type->evidence,
                      type->size, type->stride,  type->header};
    bool added;
    uint32_t id = pool_add(&exporter->types, key, sizeof(key), &added);

    if (added)
        vec_push(&exporter->profile->types, *type);
    return id + 1;
}
