/*
 * Finds the types of blocks: from the vtable pointer in a block's first word, and from the declared
 * types of the pointers that lead to it from a global. The block's size must fit the type. What is
 * not proved stays unknown.
 */
#include <sys/param.h>

#include "heap/graph/graph.h"
#include "heap/graph/pointees.h"
#include "heap/graph/vtables.h"
#include "heap/sorted.h"
#include "types/members.h"
#include "types/type_export.h"

enum {
    MAX_SLACK_TRIED = 512,
    GLIBC_SLACK = 32, /* rounding, and a remainder that was too small to split off */
};

/* How much of a block a type explains. A later one overrules an earlier. */
enum cover {
    COVERS_NOTHING,
    COVERS_START, /* that is enough to follow its pointers, but not to name the block */
    COVERS_AS_ARRAY,
    COVERS_AS_ONE,
    COVERS_BY_VTABLE,
};

/* A type, and what it makes of blocks of one size. The first of them is no type. */
struct typing {
    struct pointee pointee;
    enum cover cover;
    uint64_t size;
    uint32_t exported; /* as in a sample; 0 if it does not name the block */
};

#define DISPUTED (1U << 31) /* in a block's typing: two pointers disagree */

struct block_typer {
    struct graph *graph;
    struct exporter exporter;
    uint32_t *typing_of; /* for each block */
    VEC(struct typing) typings;
    VEC(struct pointee) pointees; /* the first is none */
    struct map pointee_ids;       /* by the type's entry */
    struct map pointees_at;       /* a typing and an offset to a pointee */
    struct map typing_ids;        /* a pointee and a block's size to a typing */
    VEC(uint32_t) pending;        /* blocks whose pointers are still to be followed */
};

/* `exact` says that the size is what was asked for. Only glibc's sizes are an odd word long. */
static bool holds_just_one(uint64_t type_size, uint64_t block_size, bool exact)
{
    uint64_t slack = exact ? 1
                     : block_size % (2 * WORD_SIZE) == WORD_SIZE
                         ? GLIBC_SLACK
                         : MAX(2 * WORD_SIZE, type_size / 4);

    return type_size && block_size >= type_size && block_size - type_size < slack;
}

/* A C struct that begins with this one, or a derived class, may fit the block as well. */
static bool has_rival(struct type type, uint64_t size, uint64_t block_size)
{
    for (uint64_t larger = size + 1; larger <= MIN(block_size, size + MAX_SLACK_TRIED); larger++)
        if (members_extend_to(type, larger))
            return true;
    return members_have_lookalike(type);
}

static enum cover cover_of(struct pointee pointee, uint64_t block_size, bool exact)
{
    uint64_t size = type_size(pointee.type);

    if (!size || size > block_size)
        return COVERS_NOTHING;
    if (pointee.is_array)
        return COVERS_AS_ARRAY;
    /* A list's back link points to the `next` in a node, which looks like an array of pointers. */
    if (type_tag(pointee.type) == DW_TAG_pointer_type)
        return holds_just_one(type_size(type_pointee(pointee.type)), block_size, exact)
                   ? COVERS_NOTHING
                   : COVERS_AS_ARRAY;
    if (!type_is_class(pointee.type))
        return COVERS_NOTHING;
    bool fits = members_end_open(pointee.type) ||
                (holds_just_one(size, block_size, exact) && block_size < 2 * size);

    return fits && !members_have_vtable(pointee.type) && !has_rival(pointee.type, size, block_size)
               ? COVERS_AS_ONE
               : COVERS_START;
}

/* `name` is for a class that has no DWARF. */
static uint32_t add_typing(struct block_typer *typer, struct typing typing, const char *name,
                           uint64_t block_size)
{
    if (typing.cover == COVERS_NOTHING)
        return 0;
    if (typing.cover != COVERS_START) {
        /* What a single object leaves over counts as a header, so that it is taken for one. */
        struct verdict verdict = {
            .type = typing.pointee.type,
            .builtin = name,
            .wrapper = typing.pointee.wrapper,
            .size = typing.size,
            .header = typing.cover == COVERS_AS_ARRAY ? 0 : block_size - typing.size};
        struct profile_type type = exporter_describe(&typer->exporter, &verdict);

        type.evidence = profile_intern(typer->exporter.profile,
                                       typing.cover == COVERS_BY_VTABLE ? "vtable" : "pointer");
        typing.exported = exporter_add(&typer->exporter, &type);
    }
    vec_push(&typer->typings, typing);
    return typer->typings.count - 1;
}

struct vtable {
    char *name;
    struct type type;
    uint64_t size;
};

/* Without DWARF, the smallest block that begins with the pointer stands for the class's size. */
static struct vtable *read_vtables(const struct graph *graph, bool with_dwarf)
{
    struct vtable *vtables = xcalloc(graph->first_words.count + 1, sizeof(*vtables));

    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint64_t *size = &vtables[graph->first_word_of[block]].size;

        *size = MIN(*size ?: UINT64_MAX, graph_block_size(graph, block));
    }
    for (size_t i = 0; i < graph->first_words.count; i++) {
        uint64_t pointer = graph->first_words.items[i];
        const struct loaded_module *module = item_holding(&graph->scan->modules, pointer);
        struct vtable *vtable = &vtables[i + 1];

        vtable->name = module ? vtable_class_name(module, pointer) : NULL;
        if (!vtable->name || !with_dwarf)
            continue;
        struct type type = {.code = module_file_code(module->file)};

        if (type.code->info && definitions_class(&type.code->definitions, vtable->name, &type.die))
            *vtable = (struct vtable){vtable->name, type, type_size(type)};
    }
    return vtables;
}

static void type_by_vtables(struct block_typer *typer, bool with_dwarf)
{
    const struct graph *graph = typer->graph;
    AUTO_FREE struct vtable *vtables = read_vtables(graph, with_dwarf);
    CLEANUP(map_deinit) struct map typings = {0};
    bool added;

    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint64_t id = graph->first_word_of[block], size = graph_block_size(graph, block);
        const struct vtable *vtable = &vtables[id];

        if (!vtable->name || size < vtable->size || size > UINT32_MAX)
            continue;
        uint64_t *typing = map_insert(&typings, id << 32 | size, &added);
        bool fits = holds_just_one(vtable->size, size, graph_known(graph, block));

        if (added)
            *typing = add_typing(typer,
                                 (struct typing){{.type = vtable->type},
                                                 fits ? COVERS_BY_VTABLE : COVERS_START,
                                                 .size = vtable->size},
                                 vtable->name, size);
        typer->typing_of[block] = *typing;
        if (vtable->type.code)
            vec_push(&typer->pending, block);
    }
    for (size_t i = 0; i <= graph->first_words.count; i++)
        free(vtables[i].name);
}

static uint32_t pointee_id(struct block_typer *typer, struct pointee pointee)
{
    struct type bare = type_bare(pointee.type);
    bool added;

    if (!bare.code)
        return 0;
    uint64_t key = (uintptr_t)bare.die.addr << 2 | pointee.is_array << 1 | !!pointee.wrapper;
    uint64_t *id = map_insert(&typer->pointee_ids, key, &added);

    if (added) {
        *id = typer->pointees.count;
        vec_push(&typer->pointees, pointee);
    }
    return *id;
}

static uint32_t typing_for(struct block_typer *typer, uint32_t pointee_index, uint32_t block)
{
    uint64_t size = graph_block_size(typer->graph, block);
    bool exact = graph_known(typer->graph, block), added;
    uint64_t *id = map_insert(&typer->typing_ids,
                              (uint64_t)pointee_index << 41 | (uint64_t)exact << 40 | size, &added);
    struct pointee pointee = typer->pointees.items[pointee_index];

    if (added)
        *id = add_typing(typer,
                         (struct typing){pointee, cover_of(pointee, size, exact),
                                         .size = type_size(pointee.type)},
                         NULL, size);
    return *id;
}

static void claim(struct block_typer *typer, uint32_t pointee, uint32_t block)
{
    uint32_t id = pointee ? typing_for(typer, pointee, block) : 0;
    uint32_t *current = &typer->typing_of[block];
    const struct typing *new = &typer->typings.items[id];
    const struct typing *old = &typer->typings.items[*current & ~DISPUTED];

    if (new->cover > old->cover) {
        *current = id;
        vec_push(&typer->pending, block);
    } else if (new->cover == old->cover &&new->exported != old->exported) {
        *current |= DISPUTED;
    }
}

static void follow_globals(struct block_typer *typer)
{
    const struct graph *graph = typer->graph;

    for (uint32_t i = 0; i < graph->roots.count; i++) {
        const struct root *root = &graph->roots.items[i];
        /* The C library holds little, and its DWARF takes longer to read than most heaps. */
        bool is_of_interest = root->module && !module_file_is_libc(root->module->file);
        struct annotated_code *code = is_of_interest ? module_file_code(root->module->file) : NULL;
        Dwarf_Die variable;
        uint64_t start;

        if (!code || !code->info ||
            !definitions_variable(&code->definitions, NULL, root->address, &variable, &start))
            continue;
        struct type type = type_of(code, &variable);

        graph_each_edge(edge, graph,
                        graph->block_count + i) if (edge->to_start && edge->offset != FAR_OFFSET)
            claim(typer, pointee_id(typer, pointee_at(type, start + edge->offset * WORD_SIZE)),
                  edge->target);
    }
}

static void follow_block(struct block_typer *typer, uint32_t block)
{
    uint64_t id = typer->typing_of[block] & ~DISPUTED;
    struct typing typing = typer->typings.items[id];
    bool added;

    graph_each_edge(edge, typer->graph, block)
    {
        uint64_t offset = (uint64_t)edge->offset * WORD_SIZE;

        if (!edge->to_start || edge->offset == FAR_OFFSET || !typing.size)
            continue;
        if (typing.cover == COVERS_AS_ARRAY)
            offset %= typing.size;
        else if (typing.cover == COVERS_START && offset >= typing.size)
            break;
        uint64_t *pointee = map_insert(&typer->pointees_at, id << 34 | offset, &added);

        if (added)
            *pointee = pointee_id(typer, pointee_at(typing.pointee.type, offset));
        claim(typer, *pointee, edge->target);
    }
}

void graph_find_types(struct graph *graph, bool from_pointers)
{
    struct block_typer typer = {.graph = graph, .exporter.profile = graph->scan->profile};

    graph->type_of = typer.typing_of = xcalloc(graph->block_count + 1, sizeof(*graph->type_of));
    vec_push(&typer.typings, {0});
    vec_push(&typer.pointees, {0});
    type_by_vtables(&typer, from_pointers);
    free(TAKE(graph->first_word_of));
    if (from_pointers)
        follow_globals(&typer);
    while (typer.pending.count)
        follow_block(&typer, typer.pending.items[--typer.pending.count]);
    for (uint32_t *id = graph->type_of; id < graph->type_of + graph->block_count; id++)
        if (*id)
            *id = *id & DISPUTED ? 0 : typer.typings.items[*id].exported;
    exporter_deinit(&typer.exporter);
    vec_deinit(&typer.typings);
    vec_deinit(&typer.pointees);
    vec_deinit(&typer.pending);
    map_deinit(&typer.pointee_ids);
    map_deinit(&typer.pointees_at);
    map_deinit(&typer.typing_ids);
}
