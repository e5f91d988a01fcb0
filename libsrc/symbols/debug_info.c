#include "symbols/debug_info.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#include "base/bisect.h"
#include "base/map.h"
#include "base/text.h"
#include "elf/root_file.h"
#include "symbols/ranges.h"

enum {
    SPARE_RANGES = 1 << 20,
    MAX_QUALIFIERS = 32,
    MAX_NAME = 4096,
};

/* An entry that has others within it. Entries are ordered by their place in memory. */
struct container {
    Dwarf_Die die;
    const char *end;
    size_t parent; /* 1 + an index; 0 at the top */
};

/* Of a unit, its containers and functions; of a scope, the scopes directly within it. */
struct index {
    VEC(struct container) containers;
    VEC(Dwarf_Die) scopes;
    range_set code; /* into `scopes` */
};

struct unit {
    Dwarf_Die die;
    Dwarf_Die full; /* the same, or its part in a .dwo file; all zeros until that is sought */
};

struct debug_info {
    Dwarf *dwarf, *shared;
    int fd;
    /* Any number of entries may share one long list. A sound file has fewer ranges than bytes. */
    uint64_t ranges_left;
    VEC(struct unit) units;
    range_set code;     /* into `units`; .debug_aranges may be absent or partial */
    struct map indexes; /* an entry's place to its struct index * */
};

static void add_ranges(struct debug_info *info, range_set *ranges, Dwarf_Die *die, size_t value)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;

    /* Linkers move the code that they drop to 0 or 1. */
    for (; info->ranges_left && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;
         info->ranges_left--)
        if (start > 1)
            ranges_add(ranges, start, end, value);
}

static void add_units(struct debug_info *info, Dwarf *dwarf)
{
    Dwarf_Die unit;
    uint8_t type;

    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &unit, NULL) == 0;) {
        if (!unit.addr)
            continue;
        bool is_split = type == DW_UT_skeleton && dwarf != info->shared;

        add_ranges(info, &info->code, &unit, info->units.count);
        vec_push(&info->units, {unit, is_split ? (Dwarf_Die){0} : unit});
    }
}

struct debug_info *debug_info_create(Dwarf *dwarf, Dwarf *shared, const struct module *file)
{
    struct debug_info *info = xcalloc(1, sizeof(*info));

    *info = (struct debug_info){
        .dwarf = dwarf, .shared = shared, .fd = file->fd, .ranges_left = file->size + SPARE_RANGES};
    if (shared) {
        dwarf_setalt(dwarf, shared);
        add_units(info, shared);
    }
    add_units(info, dwarf);
    ranges_sort(&info->code);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    map_each (entry, &info->indexes) {
        struct index *index = (struct index *)entry->value;

        vec_deinit(&index->containers);
        vec_deinit(&index->scopes);
        vec_deinit(&index->code);
        free(index);
    }
    map_deinit(&info->indexes);
    vec_deinit(&info->units);
    vec_deinit(&info->code);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    free(info);
}

static void add_scope(struct debug_info *info, struct index *index, Dwarf_Die *die)
{
    if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)) {
        add_ranges(info, &index->code, die, index->scopes.count);
        vec_push(&index->scopes, *die);
    }
}

static bool is_container(Dwarf_Die *die, int tag)
{
    switch (tag) {
    case DW_TAG_subprogram:
        return !dwarf_hasattr(die, DW_AT_declaration);
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_lexical_block:
        return true;
    default:
        return false;
    }
}

/* Staying below `end` visits each entry once, wherever damaged sibling links lead. */
static void index_children(struct debug_info *info, struct index *index, Dwarf_Die *die,
                           struct container within, int depth)
{
    Dwarf_Die next;

    for (bool more = die_first_child(die, &next); more && (char *)next.addr < within.end;) {
        struct container child = {next, within.end, within.parent};
        int tag = dwarf_tag(&child.die);

        more = die_next_sibling(&next);
        if (more && (char *)next.addr < within.end)
            child.end = next.addr;
        if (tag == DW_TAG_subprogram)
            add_scope(info, index, &child.die);
        if (depth < DIE_MAX_DEPTH && is_container(&child.die, tag) &&
            dwarf_haschildren(&child.die) > 0) {
            vec_push(&index->containers, child);
            child.parent = index->containers.count;
            index_children(info, index, &child.die, child, depth + 1);
        }
    }
}

static void index_unit(struct debug_info *info, struct index *index, Dwarf_Die *unit)
{
    index_children(info, index, unit, (struct container){.end = (char *)UINTPTR_MAX}, 0);
}

static void index_scope(struct debug_info *info, struct index *index, Dwarf_Die *scope)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
            add_scope(info, index, &child);
    }
}

static struct index *index_of(struct debug_info *info, Dwarf_Die *die,
                              void (*build)(struct debug_info *, struct index *, Dwarf_Die *))
{
    uint64_t *slot = map_insert(&info->indexes, (uintptr_t)die->addr, NULL);

    if (!*slot) {
        struct index *index = xcalloc(1, sizeof(*index));

        build(info, index, die);
        ranges_sort(&index->code);
        *slot = (uintptr_t)index;
    }
    return (struct index *)*slot;
}

static bool is_special_file(const char *folder, const char *subfolder, const char *name)
{
    AUTO_FREE char *path = *name == '/'        ? xstrdup(name)
                           : *subfolder == '/' ? xasprintf("%s/%s", subfolder, name)
                                               : xasprintf("%s/%s/%s", folder, subfolder, name);
    AUTO_CLOSE int fd = root_file_open(-1, path, true);

    return fd < 0 && access(path, F_OK) == 0;
}

/* libdw opens the .dwo file of -gsplit-dwarf itself, so look first at what it would open. */
static bool may_open_split(const struct debug_info *info, Dwarf_Die *unit)
{
    Dwarf_Attribute value;
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &value)
                                            ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &value));
    const char *built_in = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value));
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", info->fd);
    AUTO_FREE char *folder = realpath(link, NULL) ?: xstrdup("");
    AUTO_FREE char *package = xasprintf("%s.dwp", folder); /* which newer versions try first */

    folder[base_name(folder) - folder] = '\0';
    return name && !is_special_file("", "", package) && !is_special_file(folder, "", name) &&
           !is_special_file(folder, built_in ?: "", name);
}

static Dwarf_Die *full_unit(struct debug_info *info, struct unit *unit)
{
    const char *path;
    const void *id;

    if (unit->full.addr)
        return &unit->full;
    if (may_open_split(info, &unit->die))
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->full, NULL, NULL, NULL);
    /* A .dwo file that names a shared file would have libdw open that too, unchecked. */
    if (!unit->full.addr ||
        dwelf_dwarf_gnu_debugaltlink(dwarf_cu_getdwarf(unit->full.cu), &path, &id))
        unit->full = unit->die;
    return &unit->full;
}

size_t debug_info_unit_count(const struct debug_info *info)
{
    return info->units.count;
}

Dwarf_Die debug_info_unit(struct debug_info *info, size_t number)
{
    return *full_unit(info, &info->units.items[number]);
}

bool debug_info_scopes(struct debug_info *info, uint64_t address, struct scopes *scopes)
{
    const struct range *range = ranges_next(&info->code, address, NULL);

    scopes->count = 0;
    if (!range)
        return false;
    struct unit *unit = &info->units.items[range->value];
    const struct index *index = index_of(info, full_unit(info, unit), index_unit);

    scopes->unit = unit->die;
    while (scopes->count < DIE_MAX_DEPTH && (range = ranges_next(&index->code, address, NULL))) {
        scopes->dies[scopes->count] = index->scopes.items[range->value];
        index = index_of(info, &scopes->dies[scopes->count++], index_scope);
    }
    return true;
}

bool debug_info_parent(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die unit;

    if (!dwarf_diecu(die, &unit, NULL, NULL))
        return false;
    const struct index *index = index_of(info, &unit, index_unit);
    const char *place = die->addr;
    size_t before = count_up_to(&index->containers, die.addr, (const void *)(place - 1));

    for (size_t at = before; at; at = index->containers.items[at - 1].parent) {
        struct container *container = &index->containers.items[at - 1];

        if (place < container->end && dwarf_tag(&container->die) != DW_TAG_lexical_block) {
            *parent = container->die;
            return true;
        }
    }
    return false;
}

static const char *own_name(Dwarf_Die *die)
{
    const char *name = die_name(die);

    return *name                                ? name
           : dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)"
                                                : "{unnamed}";
}

char *debug_info_qualified_name(struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Die at = die_declaration(die), parent;
    char *name = xasprintf("%.*s", MAX_NAME, own_name(die));

    for (int i = 0; i < MAX_QUALIFIERS && debug_info_parent(info, &at, &parent); i++) {
        AUTO_FREE char *inner = name;

        /* With -fdebug-types-section, the class around a method may be a stub without a name. */
        die_follow(&parent, DW_AT_signature, &parent);
        name = xasprintf("%.*s::%s", MAX_NAME, own_name(&parent), inner);
        at = die_declaration(&parent);
    }
    return name;
}
