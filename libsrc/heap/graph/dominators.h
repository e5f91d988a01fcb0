/*
 * A node's dominator is the nearest node that every path from the start to it goes through. So what
 * a node dominates, directly or not, is what would be unreachable without it.
 */
#pragma once

#include <stdint.h>

struct flow_graph {
    uint32_t node_count, start;
    uint32_t *first_target; /* for each node, and one more for the end */
    uint32_t *targets;
};

/* The nodes that the start reaches. Each comes after its dominator; the start is the first. */
struct dominator_tree {
    uint32_t count;
    uint32_t *nodes;
    uint32_t *dominators; /* a position in `nodes` */
};

/* Frees the graph's arrays as soon as it can do without them. */
void dominator_tree_init(struct dominator_tree *tree, struct flow_graph *graph);
void dominator_tree_deinit(struct dominator_tree *tree);
