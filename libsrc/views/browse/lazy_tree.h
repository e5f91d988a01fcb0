/*
 * The tree that `browse` shows. Unlike a call_tree it needs no sorted stacks, so it can be turned
 * over or trimmed at once: a node lists the stacks that pass through it, and deals them out to its
 * children when those are first needed. A function that calls itself is one node.
 */
#pragma once

#include "views/browse/catalog.h"

/* Of a function. */
enum function_mark {
    FUNCTION_IS_ROOT = 1, /* --from */
    FUNCTION_IS_SKIPPED = 2,
};

struct tree_shape {
    enum metric metric;
    bool inverted, own;
    bool has_roots;       /* only stacks with a FUNCTION_IS_ROOT count */
    const uint8_t *marks; /* for each function */
};

/* The part of a stack that the tree has, as positions in the catalog's `calls`. */
struct course {
    int32_t begin, end; /* `end` is one step past the last */
    struct amount amount;
};

/* A stack on its way through a node. */
struct visit {
    uint32_t stack;
    int32_t at; /* the position of the node's frame */
};

struct node {
    struct node *parent, *children; /* the heaviest child first */
    const struct visit *visits;
    uint32_t visit_count, child_count;
    uint32_t function, depth; /* the root's depth is 0, and it has no function */
    uint32_t indent;
    uint64_t key; /* a hash of the names on the way to it */
    struct amount amount;
    int64_t weight;   /* the metric, summed without signs */
    bool is_expanded; /* its children are known */
    bool has_callees; /* it is known to have some */
};

struct lazy_tree {
    const struct kind_catalog *catalog;
    struct tree_shape shape;
    int32_t step; /* from a frame's position to its child's */
    struct node root;
    VEC(struct course) courses; /* for each stack */
    VEC(uint32_t) shown;        /* for each frame, its function; FUNCTION_SELF if it is hidden */
    VEC(void *) blocks;         /* that the nodes point into */
    size_t work;                /* stacks visited, for the caller to ration and reset */
};

/* The tree is all zeros, or an earlier one, whose nodes are then gone. */
void lazy_tree_build(struct lazy_tree *tree, const struct kind_catalog *catalog,
                     struct tree_shape shape);
void lazy_tree_deinit(struct lazy_tree *tree);

/* Finds the children. What ends at a node is a child [self], unless there is no other. */
void lazy_tree_expand(struct lazy_tree *tree, struct node *node);

/* Much quicker than finding them. */
bool lazy_tree_has_children(const struct lazy_tree *tree, struct node *node);

/* The first frame that is shown beyond the visit's and is not `function`, or the course's end. */
static inline int32_t lazy_tree_advance(const struct lazy_tree *tree, struct visit visit,
                                        uint32_t function)
{
    int32_t end = tree->courses.items[visit.stack].end, at = visit.at;

    while (at != end && (at += tree->step) != end) {
        uint32_t shown = tree->shown.items[tree->catalog->calls[at]];

        if (shown != FUNCTION_SELF && shown != function)
            break;
    }
    return at;
}

/* The keys of functions, from a child of the root downwards. */
typedef VEC(uint64_t) tree_path;

void node_path(const struct lazy_tree *tree, const struct node *node, tree_path *path);

/*
 * The way to where a stack's frame is in this tree, or to the nearest frame that is shown. It is
 * empty if the tree does not have the stack.
 */
void lazy_tree_path_to(const struct lazy_tree *tree, struct visit visit, tree_path *path);

/* The node must have a stack. */
struct visit node_heaviest_visit(struct lazy_tree *tree, const struct node *node);

/* NULL after the last child, and for the root. */
static inline struct node *node_next_sibling(struct node *node)
{
    return node->parent && node + 1 < node->parent->children + node->parent->child_count ? node + 1
                                                                                         : NULL;
}
