/* The sizes, types and source lines of one node. */
#pragma once

#include "views/browse/lazy_tree.h"

struct detail {
    uint32_t id; /* of the catalog's sizes, types or frames */
    struct amount amount;
    int64_t weight;
};

/* The largest first. */
typedef VEC(struct detail) detail_list;

struct details {
    const struct node *node; /* NULL if there are none */
    detail_list sizes, types, lines;
};

void details_find(struct details *details, struct lazy_tree *tree, const struct node *node);
void details_deinit(struct details *details);
