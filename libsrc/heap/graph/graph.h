/* The blocks and the roots of a dump as nodes, and the pointers between them as edges. */
#pragma once

#include "heap/scan_state.h"

#define NO_NODE UINT32_MAX

/* As large as the word that it replaces. */
struct edge {
    uint32_t target;
    uint32_t
        offset : 31; /* of the pointer in its block or variable, in words; at most FAR_OFFSET */
    uint32_t to_start : 1;
};

#define FAR_OFFSET ((1U << 31) - 1)

struct root {
    enum holder_role role;
    text_id name;
    const struct loaded_module *module; /* of a global with a symbol; else NULL */
    uint64_t address;                   /* of that symbol, as the file numbers it */
};

enum reach {
    REACH_LEAKED, /* directly: no other block that is lost points to it, or it heads a cycle */
    REACH_INDIRECT,
    REACH_HELD,
};

/* The blocks are the first nodes, in the order of their addresses. The roots follow. */
struct graph {
    struct scan *scan;
    const struct heap_block *blocks;
    uint32_t block_count;
    VEC(struct root) roots;

    const known_list *known;
    uint32_t *known_of; /* for each block, 1 + an index into `known`, or 0. NULL if none is known */

    uint32_t *first_edge; /* for each node, and one more for the end */
    struct edge *edges;

    /* For each block, 1 + an index into `first_words`, or 0: what may be a pointer to its vtable.
     */
    uint32_t *first_word_of;
    VEC(uint64_t) first_words;

    uint8_t *reach;      /* enum reach, for each block */
    uint32_t *leader_of; /* for each indirect leak, the direct one that leads to it */
    uint32_t *type_of;   /* for each block, as in a sample of the scan's profile */
};

/* Takes the dump's words. `known` is sorted, and its blocks are merged into the dump's. */
int graph_init(struct graph *graph, struct scan *scan, const known_list *known, struct error *err);
void graph_deinit(struct graph *graph);

static inline uint32_t graph_node_count(const struct graph *graph)
{
    return graph->block_count + graph->roots.count;
}

/* NULL for a block that is untraced. */
static inline const struct known_block *graph_known(const struct graph *graph, uint32_t block)
{
    return graph->known_of && graph->known_of[block]
               ? &graph->known->items[graph->known_of[block] - 1]
               : NULL;
}

/* What was asked for, if that is known, and otherwise what the allocator gave. */
static inline uint64_t graph_block_size(const struct graph *graph, uint32_t block)
{
    const struct known_block *known = graph_known(graph, block);

    return known ? known->size : graph->blocks[block].size;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define graph_each_edge(edge, graph, node)                                                         \
    for (const struct edge *edge = (graph)->edges + (graph)->first_edge[node],                     \
                           *end_ = (graph)->edges + (graph)->first_edge[(node) + 1];               \
         edge < end_; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The steps of the analysis, in their order. */

/* Sets `reach` and `leader_of`. */
void graph_find_leaks(struct graph *graph);

/* Sets `type_of`, from vtables and, with `from_pointers`, from the types of pointers. */
void graph_find_types(struct graph *graph, bool from_pointers);

/* Fills in the scan's groups and regions. */
void graph_measure(const struct graph *graph);

/* Fills in the scan's holders. It frees the edges. */
void graph_find_holders(struct graph *graph);
