/*
 * Makes the dominator tree small enough to read. Blocks below one holder are merged if they have
 * the same type, or else were allocated at the same site, or else have the same size. A block that
 * is like one above it is merged with that, so that a list or a tree is one node. What several
 * roots hold is sorted by the root that is nearest, since one stale pointer is enough to share it.
 */
#include <inttypes.h>

#include "heap/graph/dominators.h"
#include "heap/graph/graph.h"

enum {
    MAX_DEPTH = 24,
    MAX_NODES = 1 << 19,
    SMALLEST_SHARE = 10000, /* a node with less than one part in this many is left in its parent */
    LARGEST_EXACT_SIZE = 1024,
};

/* A label says what the blocks of a node have in common. This is in its top bits. */
enum label_kind {
    LABEL_TYPE = 1,
    LABEL_SITE,
    LABEL_SIZE,
    LABEL_SIZE_BITS,
    LABEL_NEAREST_ROOT,
};

enum {
    LABEL_SHIFT = 32
};

struct node {
    uint64_t label; /* 0 for a root */
    uint32_t parent, depth;
    uint32_t example; /* a node of the graph, or NO_NODE for what several roots hold */
    struct amount retained;
};

struct merger {
    const struct graph *graph;
    const uint32_t *nearest_root;
    VEC(struct node) nodes; /* the first stands for the start */
    struct map children;    /* a parent and a label to a node */
};

/*
 * Turns the edges into bare targets, in place, and adds two nodes: a root that holds the direct
 * leaks, and the start, which leads to all roots. A lost block holds none that a root holds.
 */
static struct flow_graph take_flow_graph(struct graph *graph)
{
    uint32_t nodes = graph_node_count(graph), *first = TAKE(graph->first_edge);
    struct edge *edges = TAKE(graph->edges);
    size_t count = 0, leaks = 0;

    for (uint32_t node = 0; node < nodes; node++) {
        bool is_lost = node < graph->block_count && graph->reach[node] != REACH_HELD;

        leaks += is_lost && graph->reach[node] == REACH_LEAKED;
        for (uint32_t i = TAKE_LEAVING(first[node], count); i < first[node + 1]; i++) {
            uint32_t target = edges[i].target;

            if (!is_lost || graph->reach[target] != REACH_HELD)
                memcpy((uint32_t *)edges + count++, &target, sizeof(target));
        }
    }
    uint32_t *targets =
        xreallocarray(edges, count + leaks + graph->roots.count + 1, sizeof(*targets));

    first = xreallocarray(first, nodes + 3, sizeof(*first));
    first[nodes] = count;
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (graph->reach[block] == REACH_LEAKED)
            targets[count++] = block;
    first[nodes + 1] = count;
    for (uint32_t root = graph->block_count; root <= nodes; root++)
        targets[count++] = root;
    first[nodes + 2] = count;
    return (struct flow_graph){nodes + 2, nodes + 1, first, targets};
}

/* Gives each node that has no root yet the one, of the globals or the others, that is nearest. */
static void spread_roots(const struct graph *graph, const struct flow_graph *flow, bool globals,
                         uint32_t *nearest)
{
    uint32_t nodes = graph_node_count(graph) + 1, count = 0;
    AUTO_FREE uint32_t *queue = xcalloc(nodes, sizeof(*queue));

    for (uint32_t root = graph->block_count; root < nodes; root++)
        if (globals == (root < nodes - 1 &&
                        graph->roots.items[root - graph->block_count].role == HOLDER_GLOBAL))
            nearest[root] = queue[count++] = root;
    for (uint32_t next = 0; next < count; next++) {
        uint32_t node = queue[next];

        for (uint32_t i = flow->first_target[node]; i < flow->first_target[node + 1]; i++)
            if (!nearest[flow->targets[i]]) {
                nearest[flow->targets[i]] = nearest[node];
                queue[count++] = flow->targets[i];
            }
    }
}

/*
 * For each node, the root that reaches it in the fewest steps, or 0. Globals go first, since a
 * stack is full of stale pointers into what they hold.
 */
static uint32_t *find_nearest_roots(const struct graph *graph, const struct flow_graph *flow)
{
    uint32_t *nearest = xcalloc(graph_node_count(graph) + 1, sizeof(*nearest));

    spread_roots(graph, flow, true, nearest);
    spread_roots(graph, flow, false, nearest);
    return nearest;
}

static uint64_t label_of(const struct graph *graph, uint32_t block)
{
    const struct known_block *known = graph_known(graph, block);
    uint64_t size = graph->blocks[block].size;

    if (graph->type_of[block])
        return (uint64_t)LABEL_TYPE << LABEL_SHIFT |
               graph->scan->profile->types.items[graph->type_of[block] - 1].name;
    if (known)
        return (uint64_t)LABEL_SITE << LABEL_SHIFT | known->site;
    if (size <= LARGEST_EXACT_SIZE)
        return (uint64_t)LABEL_SIZE << LABEL_SHIFT | size;
    return (uint64_t)LABEL_SIZE_BITS << LABEL_SHIFT | (64 - __builtin_clzll(size - 1));
}

static uint32_t add_node(struct merger *merger, uint32_t parent, uint64_t label, uint32_t example)
{
    vec_push(&merger->nodes, {label, parent, merger->nodes.items[parent].depth + 1, example, {0}});
    return merger->nodes.count - 1;
}

static uint32_t node_for(struct merger *merger, uint32_t parent, uint64_t label, uint32_t block)
{
    uint64_t key = label << 28 | parent;

    if (merger->nodes.items[parent].label == label)
        return parent;
    const uint64_t *known = map_find(&merger->children, key);

    if (known)
        return *known;
    for (uint32_t above = parent; above; above = merger->nodes.items[above].parent)
        if (merger->nodes.items[above].label == label)
            return above;
    if (merger->nodes.count >= MAX_NODES || merger->nodes.items[parent].depth == MAX_DEPTH)
        return parent;
    return *map_insert(&merger->children, key, NULL) = add_node(merger, parent, label, block);
}

/* Each entry of the tree's `dominators` is replaced by the node that it was merged into. */
static void merge(struct merger *merger, struct dominator_tree *tree)
{
    const struct graph *graph = merger->graph;
    uint32_t *merged = tree->dominators;

    vec_push(&merger->nodes, {0});
    merged[0] = add_node(merger, 0, 0, NO_NODE);
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t node = tree->nodes[i];

        if (node >= graph->block_count) {
            merged[i] = add_node(merger, 0, 0, node);
            continue;
        }
        uint32_t parent = merged[tree->dominators[i]];

        if (parent == merged[0])
            parent = node_for(
                merger, parent,
                (uint64_t)LABEL_NEAREST_ROOT << LABEL_SHIFT | merger->nearest_root[node], node);
        merged[i] = node_for(merger, parent, label_of(graph, node), node);
        amount_add(&merger->nodes.items[merged[i]].retained,
                   (struct amount){graph_block_size(graph, node), 1});
    }
    for (size_t i = merger->nodes.count - 1; i > 0; i--)
        amount_add(&merger->nodes.items[merger->nodes.items[i].parent].retained,
                   merger->nodes.items[i].retained);
}

static struct holder_node describe_root(const struct graph *graph, uint32_t node)
{
    struct profile *profile = graph->scan->profile;
    struct root root = {HOLDER_SEVERAL, .name = profile_intern(profile, "[several roots]")};

    if (node == graph_node_count(graph))
        root = (struct root){HOLDER_LEAKED, .name = profile_intern(profile, "[leaked]")};
    else if (node != NO_NODE)
        root = graph->roots.items[node - graph->block_count];
    return (struct holder_node){{.role = root.role, .name = root.name}, UNTRACED};
}

static struct holder_node describe_blocks(const struct graph *graph, const struct node *node)
{
    struct holder_node described = {{.role = HOLDER_BLOCKS}, UNTRACED};
    uint32_t value = node->label;
    AUTO_FREE char *name = NULL;

    switch (node->label >> LABEL_SHIFT) {
    case LABEL_TYPE:
        described.holder.name = value;
        return described;
    case LABEL_SITE:
        described.known_group = graph_known(graph, node->example)->group;
        return described;
    case LABEL_NEAREST_ROOT:
        name = xasprintf("[nearest to %s]", profile_text(graph->scan->profile,
                                                         describe_root(graph, value).holder.name));
        break;
    case LABEL_SIZE:
        name = xasprintf("[blocks of %u B]", value);
        break;
    default:
        name = xasprintf("[blocks of up to %u %ciB]", 1U << value % 10, "KMGT"[value / 10 - 1]);
    }
    described.holder.name = profile_intern(graph->scan->profile, name);
    return described;
}

void graph_find_holders(struct graph *graph)
{
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree;
    struct flow_graph flow = take_flow_graph(graph);
    AUTO_FREE uint32_t *nearest_root = find_nearest_roots(graph, &flow);
    struct merger merger = {.graph = graph, .nearest_root = nearest_root};

    dominator_tree_init(&tree, &flow);
    merge(&merger, &tree);

    const struct node *nodes = merger.nodes.items;
    AUTO_FREE uint32_t *kept = xcalloc(merger.nodes.count, sizeof(*kept)); /* 1 + a holder */

    for (size_t i = 1; i < merger.nodes.count; i++) {
        const struct node *node = &nodes[i];

        if (!node->retained.count ||
            (node->depth > 2 && node->retained.bytes < nodes->retained.bytes / SMALLEST_SHARE))
            continue;
        struct holder_node holder =
            node->label ? describe_blocks(graph, node) : describe_root(graph, node->example);

        holder.holder.parent = kept[node->parent];
        holder.holder.retained = node->retained;
        vec_push(&graph->scan->holders, holder);
        kept[i] = graph->scan->holders.count;
    }
    vec_deinit(&merger.nodes);
    map_deinit(&merger.children);
}
