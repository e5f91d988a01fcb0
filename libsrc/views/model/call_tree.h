/*
 * A set of stacks as a tree. Nodes are worked out when they are asked for, in time that follows
 * the number of children, so a view pays only for what it shows.
 */
#pragma once

#include "views/model/stack_set.h"

struct call_tree;

struct tree_node {
    uint32_t frame;        /* an index into the set's frames; the root has none */
    uint32_t depth;        /* 0 for the root */
    uint32_t first, count; /* the set's stacks that pass through; one that ends here is first */
    struct metrics total, self;
    /* The chosen metric, summed without signs: in a diff, growth and shrinkage do not cancel. */
    int64_t weight;
};

struct tree_nodes {
    VEC(struct tree_node) nodes;
};

/* The set must outlive the tree. */
struct call_tree *call_tree_create(const struct stack_set *set);
void call_tree_destroy(struct call_tree *tree);
void call_tree_destroy_pointer(struct call_tree **tree);
#define AUTO_CALL_TREE CLEANUP(call_tree_destroy_pointer)

struct tree_node call_tree_root(const struct call_tree *tree);

/* The heaviest first, then by name. The caller frees nodes.items, or declares it AUTO_VEC. */
struct tree_nodes call_tree_children(const struct call_tree *tree, const struct tree_node *parent);
