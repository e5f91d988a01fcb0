/* What html_stacks.c prints: stacks, with their sizes and types, and how much each matters. */
#pragma once

#include "views/model/call_tree.h"

/* A piece is the blocks of one of the set's stacks that have one size and one type. */
struct piece {
    uint32_t size, type; /* in `labels` */
    struct metrics metrics;
};

/* A sum of pieces, with one for each size and type. All zeros is an empty one. */
struct pieces {
    VEC(struct piece) list;
    struct map by_labels;
};

void pieces_add(struct pieces *pieces, const struct piece *piece);
void pieces_deinit(struct pieces *pieces);
#define AUTO_PIECES CLEANUP(pieces_deinit)

struct html_source {
    struct view_options options;
    struct selection selection; /* the caller's, with those options */
    struct stack_set *set;
    struct call_tree *tree;
    struct pool labels;
    uint32_t other_sizes, other_types;
    struct piece *pieces;       /* by stack */
    uint32_t *first_piece;      /* for each stack, and one past the last */
    double scale[METRIC_COUNT]; /* 1 over the sum of the metric without signs */
    double *importance_before;  /* for each stack, and one past the last */
};

/* `flags` are a stack set's. The source must not move. */
void html_source_init(struct html_source *source, const struct selection *selection, unsigned flags,
                      bool lines);
void html_source_deinit(struct html_source *source);

/* Decides what is folded: the sum of the amount's shares of each metric's total. */
double html_importance(const struct html_source *source, const struct metrics *metrics);
