/* What the files that implement browse.h share. */
#pragma once

#include "views/browse/browse.h"
#include "views/browse/details.h"
#include "views/browse/search.h"
#include "views/browse/trims.h"

enum browser_page {
    PAGE_TREE,
    PAGE_HELP,
    PAGE_SUMMARY,
};

enum pane_size {
    PANE_SMALL,
    PANE_LARGE,
    PANE_HIDDEN,
    PANE_SIZE_COUNT
};

/* A line of text that the user is typing. */
struct question {
    const char *label; /* NULL if none is asked */
    void (*answer)(struct browser *browser, const char *text);
    VEC(char) typed; /* with no NUL */
};

struct browser {
    struct catalog *catalog;
    enum memory_kind kind;
    struct tree_shape shape;
    struct trims trims;
    struct lazy_tree tree;

    /* The user's place, by name, so that it outlasts the tree. */
    struct map unfolded; /* has the keys of nodes */
    tree_path wanted;    /* the way to the selection; empty while we choose it */
    uint32_t zoom_depth; /* how much of that leads to the node that is zoomed in on */
    struct visit anchor; /* the selection as a frame of a stack, which a new shape keeps */
    bool has_anchor;

    /* The same in the tree. Neither is NULL; `selected` is the root if there is no row. */
    struct node *top, *selected;
    VEC(struct node *) rows;
    size_t selected_row;

    /* Work under way. */
    bool is_seeking;        /* `selected` is on its way down `wanted` */
    struct node *unfolding; /* on its way down the largest path, or NULL */
    struct search search;
    struct details details;
    bool is_busy;

    enum browser_page page;
    enum pane_size pane;
    size_t first_row, first_line; /* at the top of the tree, and of a page of text */
    size_t page_rows;             /* as last drawn */
    struct question question;
    char *message;
    bool is_live, is_paused, has_quit;
};

/* browser.c */

static inline struct kind_catalog *browser_catalog(const struct browser *browser)
{
    return browser->catalog->kinds[browser->kind];
}

static inline bool browser_is_unfolded(const struct browser *browser, const struct node *node)
{
    return !node->depth || map_find(&browser->unfolded, node->key);
}

static inline void browser_unfold(struct browser *browser, const struct node *node)
{
    map_insert(&browser->unfolded, node->key, NULL);
}

/* The user's own choice. It must be `top` or below it. */
void browser_select(struct browser *browser, struct node *node);

/* After a change of metric, kind or catalog: the same names lead to the selection. */
void browser_rebuild(struct browser *browser);

/* After a change of direction or of hidden frames: the same frame is selected, wherever it went. */
void browser_reshape(struct browser *browser);

/* keys.c */

struct binding {
    int keys[3];
    void (*act)(struct browser *browser);
    const char *names, *meaning; /* for the page of help; NULL if the row before covers it */
};

/* It ends with a row that has no keys. */
extern const struct binding bindings[];

/* pane.c */

/* The selected node's name and details, in `height` lines from line `y`. */
void draw_pane(const struct browser *browser, int y, int height);
