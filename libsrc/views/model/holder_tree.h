/* The holders of the chosen processes as one tree, in which siblings of one name are merged. */
#pragma once

#include "views/model/selection.h"

struct holder {
    char *name; /* has been through text_safe() */
    enum holder_role role;
    struct amount retained;
    VEC(uint32_t) children; /* the largest first */
};

/* The first node stands above the roots, and retains the whole heap. */
typedef VEC(struct holder) holder_tree;

enum {
    MAX_HOLDER_DEPTH = 32 /* what lies deeper is left in its ancestor */
};

holder_tree holder_tree_of(const struct selection *selection);
void holder_tree_deinit(holder_tree *tree);
#define AUTO_HOLDER_TREE CLEANUP(holder_tree_deinit)

/* The child with more than half of what a node retains, or NULL. */
const struct holder *holder_main_child(const holder_tree *tree, const struct holder *node);
