#include "symbols/source_frames.h"

#include "symbols/demangle.h"

static bool is_fortran(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

/* As gdb has it: after the module or the procedure that contains it, and no more. */
static char *name_fortran_procedure(struct debug_info *info, Dwarf_Die *die)
{
    Dwarf_Die declaration = die_declaration(die), parent;

    return debug_info_parent(info, &declaration, &parent) && *die_name(&parent)
               ? xasprintf("%s::%s", die_name(&parent), die_name(die))
               : xstrdup(die_name(die));
}

static char *name_function(struct debug_info *info, Dwarf_Die *die)
{
    const char *linkage = die_linkage_name(die);

    if (*die_name(die) && is_fortran(die))
        return name_fortran_procedure(info, die);
    /* In C a linkage name is an alias, such as __GI_strdup. */
    if (linkage && symbol_is_mangled(linkage)) {
        AUTO_FREE char *name = demangle_function(linkage);

        if (!symbol_is_mangled(name))
            return TAKE(name);
    }
    return *die_name(die) ? debug_info_qualified_name(info, die) : xstrdup("");
}

static text_id function_text(struct debug_info *info, Dwarf_Die *die, struct frame_texts *texts)
{
    Dwarf_Die origin = *die;
    bool added;

    die_follow(die, DW_AT_abstract_origin, &origin);
    uint64_t *id = map_insert(&texts->functions, (uintptr_t)origin.addr, &added);

    if (added) {
        AUTO_FREE char *name = name_function(info, &origin);

        *id = pool_add_text(&texts->pool, name);
    }
    return *id;
}

text_id mangled_text(const char *symbol, struct frame_texts *texts)
{
    return symbol && symbol_is_mangled(symbol) ? pool_add_text(&texts->pool, symbol) : 0;
}

static text_id file_text(Dwarf_Die *unit, const char *path, struct frame_texts *texts)
{
    Dwarf_Attribute value;
    bool added;
    uint64_t *id = map_insert(&texts->files, (uintptr_t)path, &added);

    if (added && path) {
        const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value));
        AUTO_FREE char *whole = *path != '/' && folder && *folder == '/'
                                    ? xasprintf("%s/%s", folder, path)
                                    : xstrdup(path);

        *id = pool_add_text(&texts->pool, whole);
    }
    return *id;
}

static struct profile_frame place_of(Dwarf_Die *unit, uint64_t address, struct frame_texts *texts)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;

    if (!line || dwarf_lineno(line, &number))
        return (struct profile_frame){0};
    return (struct profile_frame){.file = file_text(unit, dwarf_linesrc(line, NULL, NULL), texts),
                                  .line = number};
}

static struct profile_frame place_of_call(Dwarf_Die *unit, Dwarf_Die *call,
                                          struct frame_texts *texts)
{
    uint64_t file, line;
    Dwarf_Files *files;

    if (!die_number(call, DW_AT_call_file, &file) || !die_number(call, DW_AT_call_line, &line) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return (struct profile_frame){0};
    return (struct profile_frame){
        .file = file_text(unit, dwarf_filesrc(files, file, NULL, NULL), texts), .line = line};
}

void source_frames_add(struct debug_info *info, uint64_t address, text_id holder,
                       struct frame_texts *texts, frame_list *frames)
{
    struct scopes scopes;

    if (!info || !debug_info_scopes(info, address, &scopes)) {
        vec_push(frames, {.function = holder});
        return;
    }
    struct profile_frame frame = place_of(&scopes.unit, address, texts);

    for (size_t i = scopes.count; i-- > 1;) {
        if (dwarf_tag(&scopes.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        frame.function = function_text(info, &scopes.dies[i], texts);
        frame.mangled = mangled_text(die_linkage_name(&scopes.dies[i]), texts);
        if (frame.function)
            vec_push(frames, frame);
        frame = place_of_call(&scopes.unit, &scopes.dies[i], texts);
    }
    frame.function = holder;
    if (scopes.count && (!holder || symbol_is_mangled(pool_text(&texts->pool, holder)) ||
                         is_fortran(&scopes.dies[0])))
        frame.function = function_text(info, &scopes.dies[0], texts) ?: holder;
    vec_push(frames, frame);
}
