/* Tells the blocks that a root reaches from those that are lost, as valgrind does. */
#include "heap/graph/graph.h"

enum {
    UNSEEN = REACH_HELD + 1
};

/*
 * Gives `reach` to the unseen blocks that `from` leads to. A direct leak that is found on the way
 * turns out to be an indirect one, and what it leads to is marked already.
 */
static void spread(struct graph *graph, uint32_t from, enum reach reach, uint32_t *pending)
{
    size_t count = 0;

    for (pending[count++] = from; count;) {
        uint32_t node = pending[--count];

        graph_each_edge(edge, graph, node)
        {
            uint8_t *target = &graph->reach[edge->target];

            if (*target == UNSEEN)
                pending[count++] = edge->target;
            if (*target != UNSEEN && (*target != REACH_LEAKED || edge->target == from))
                continue;
            *target = reach;
            if (reach == REACH_INDIRECT)
                graph->leader_of[edge->target] = from;
        }
    }
}

/* A block's leader may have turned out to be an indirect leak itself. */
static void find_last_leader(struct graph *graph, uint32_t block)
{
    uint32_t last = block;

    while (graph->reach[last] == REACH_INDIRECT)
        last = graph->leader_of[last];
    while (block != last)
        block = TAKE_LEAVING(graph->leader_of[block], last);
}

void graph_find_leaks(struct graph *graph)
{
    AUTO_FREE uint32_t *pending = xreallocarray(NULL, graph->block_count + 1, sizeof(*pending));

    graph->reach = xreallocarray(NULL, graph->block_count + 1, 1);
    graph->leader_of = xcalloc(graph->block_count + 1, sizeof(*graph->leader_of));
    memset(graph->reach, UNSEEN, graph->block_count);
    for (uint32_t root = graph->block_count; root < graph_node_count(graph); root++)
        spread(graph, root, REACH_HELD, pending);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (graph->reach[block] == UNSEEN) {
            graph->reach[block] = REACH_LEAKED;
            spread(graph, block, REACH_INDIRECT, pending);
        }
    }
    for (uint32_t block = 0; block < graph->block_count; block++)
        if (graph->reach[block] == REACH_INDIRECT)
            find_last_leader(graph, block);
}
