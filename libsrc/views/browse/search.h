/* Finds the nodes whose names hold a text, folded or not, a little at a time. */
#pragma once

#include "views/browse/lazy_tree.h"

struct search {
    char *text;           /* NULL if nothing is sought */
    VEC(bool) matches;    /* for each function */
    VEC(int32_t) reaches; /* for each stack: its last position that matches, or one before all */
    uint32_t scanned;     /* so many of the root's stacks */
    int64_t weight;       /* of those, what matches */

    /* A walk from one match to the next. */
    struct node *cursor; /* NULL if there is none under way */
    bool backwards, descending;
    unsigned laps;
};

/* `text` may be NULL. Letter case and the spaces around it do not matter. */
void search_set(struct search *search, const char *text);

/* After search_set(), and for each new tree. */
void search_restart(struct search *search, const struct lazy_tree *tree);
void search_deinit(struct search *search);

static inline bool search_matches(const struct search *search, const struct node *node)
{
    return search->text && node->depth && search->matches.items[node->function];
}

static inline bool search_is_scanning(const struct search *search, const struct lazy_tree *tree)
{
    return search->text && search->scanned < tree->root.visit_count;
}

/* Scans some more stacks. That must be finished before a walk. */
void search_scan(struct search *search, struct lazy_tree *tree);

void search_begin_walk(struct search *search, struct node *from, bool backwards);

/*
 * Takes one step, in the order of the rows below `top` and round again. Gives the match that it
 * arrives at, or NULL. The walk is over once `cursor` is NULL.
 */
struct node *search_step(struct search *search, struct lazy_tree *tree, struct node *top);
