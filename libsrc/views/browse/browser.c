/* The browser's state, and the work that follows from a change of it. */
#include "views/browse/browser.h"

#include <stdarg.h>

#include "base/text.h"

enum {
    SLICE = 400000,    /* stacks visited between two looks at the keyboard: about 10 ms */
    NOTABLE_SHARE = 5, /* the selection opens on a function with at least one part in so many */
};

static bool has_any(const struct kind_catalog *catalog, enum metric metric)
{
    for (uint32_t i = 0; catalog->values[metric] && i < catalog->first_piece[catalog->stack_count];
         i++)
        if (catalog->values[metric][i])
            return true;
    return false;
}

/* So as not to open on an empty tree, as after an exit, or in a diff where only the peak moved. */
static enum metric opening_metric(const struct kind_catalog *catalog)
{
    const struct selection *selection = catalog->selection;
    enum metric usual = metric_of_interest(&selection->totals[selection->kind]);

    if (!selection->profile->is_diff && has_any(catalog, usual))
        return usual;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (has_any(catalog, metric))
            return metric;
    return catalog->options.metric;
}

struct browser *browser_create(struct catalog *catalog, const struct view_options *options)
{
    struct browser *browser = xcalloc(1, sizeof(*browser));

    browser->catalog = catalog;
    browser->kind = options->has_kind ? options->kind : profile_first_kind(catalog->profile);
    browser->shape.metric =
        options->has_metric ? options->metric : opening_metric(browser_catalog(browser));
    browser->shape.own = options->own;
    trims_init(&browser->trims, options);
    browser_rebuild(browser);
    return browser;
}

void browser_destroy(struct browser *browser)
{
    trims_deinit(&browser->trims);
    lazy_tree_deinit(&browser->tree);
    search_deinit(&browser->search);
    details_deinit(&browser->details);
    map_deinit(&browser->unfolded);
    vec_deinit(&browser->wanted);
    vec_deinit(&browser->rows);
    vec_deinit(&browser->question.typed);
    free(browser->message);
    free(browser);
}

void browser_replace(struct browser *browser, struct catalog *catalog)
{
    /* From here on the selection stays, though we chose it. */
    if (!browser->wanted.count && !browser->unfolding)
        node_path(&browser->tree, browser->selected, &browser->wanted);
    browser->catalog = catalog;
    if (!browser_catalog(browser))
        browser->kind = profile_first_kind(catalog->profile);
    trims_forget_catalog(&browser->trims);
    browser_rebuild(browser);
}

void browser_set_live(struct browser *browser, bool is_live)
{
    browser->is_live = is_live;
}

bool browser_is_paused(const struct browser *browser)
{
    return browser->is_paused;
}

void browser_tell(struct browser *browser, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    free(browser->message);
    browser->message = text_safe(text);
}

void browser_select(struct browser *browser, struct node *node)
{
    browser->selected = node;
    browser->zoom_depth = browser->top->depth;
    node_path(&browser->tree, node, &browser->wanted);
    browser->has_anchor = browser->is_seeking = false;
    browser->search.cursor = NULL;
    for (struct node *above = node->parent; above; above = above->parent)
        browser_unfold(browser, above);
}

static void build_tree(struct browser *browser)
{
    browser->shape.marks = trims_marks(&browser->trims, browser_catalog(browser));
    browser->shape.has_roots = trims_root(&browser->trims);
    lazy_tree_build(&browser->tree, browser_catalog(browser), browser->shape);
    browser->top = browser->selected = &browser->tree.root;
    browser->rows.count = 0;
    browser->details.node = browser->unfolding = NULL;
    browser->is_seeking = true;
    search_restart(&browser->search, &browser->tree);
}

/* An inverted tree is first of all a list of the functions that allocate, so it opens folded. */
static void unfold_largest_path(struct browser *browser)
{
    if (!browser->shape.inverted)
        browser->unfolding = &browser->tree.root;
}

void browser_rebuild(struct browser *browser)
{
    browser->has_anchor = false;
    build_tree(browser);
    if (!browser->wanted.count)
        unfold_largest_path(browser);
}

/* The position of a node's frame in a stack that passes through it. */
static struct visit visit_of(const struct node *node, uint32_t stack)
{
    const struct visit *visit = node->visits;

    while (visit < node->visits + node->visit_count - 1 && visit->stack != stack)
        visit++;
    return *visit;
}

void browser_reshape(struct browser *browser)
{
    bool follows = browser->wanted.count && (browser->has_anchor || browser->selected->depth);
    bool zooms = browser->top->depth && browser->shape.inverted == browser->tree.shape.inverted;

    if (follows && !browser->has_anchor)
        browser->anchor = node_heaviest_visit(&browser->tree, browser->selected);
    browser->has_anchor = follows;
    struct visit zoom = zooms ? visit_of(browser->top, browser->anchor.stack) : browser->anchor;

    build_tree(browser);
    browser->wanted.count = 0;
    if (follows && zooms)
        lazy_tree_path_to(&browser->tree, zoom, &browser->wanted);
    browser->zoom_depth = browser->wanted.count;
    if (follows)
        lazy_tree_path_to(&browser->tree, browser->anchor, &browser->wanted);
    unfold_largest_path(browser);
}

/* Goes one level down `wanted`. Where that is missing, the selection stays on what leads to it. */
static void seek(struct browser *browser)
{
    struct node *node = browser->selected;

    browser->is_seeking = false;
    if (node->depth >= browser->wanted.count)
        return;
    lazy_tree_expand(&browser->tree, node);
    for (struct node *child = node->children; child; child = node_next_sibling(child)) {
        if (browser_catalog(browser)->functions.items[child->function].key !=
            browser->wanted.items[node->depth])
            continue;
        browser_unfold(browser, node);
        browser->selected = child;
        browser->top = child->depth <= browser->zoom_depth ? child : browser->top;
        browser->is_seeking = true;
        return;
    }
    if (!browser->shape.inverted)
        browser->unfolding = node;
}

/* Goes one level down. Until the user chooses, the program's own code on the way is selected. */
static void unfold_further(struct browser *browser)
{
    struct node *node = browser->unfolding;

    if (!browser->wanted.count && node->depth &&
        browser_catalog(browser)->functions.items[node->function].is_own &&
        node->weight >= browser->tree.root.weight / NOTABLE_SHARE)
        browser->selected = node;
    lazy_tree_expand(&browser->tree, node);
    browser_unfold(browser, node);
    browser->unfolding = node->children;
}

static void walk_to_match(struct browser *browser)
{
    struct node *match = search_step(&browser->search, &browser->tree, browser->top);

    if (match)
        browser_select(browser, match);
    else if (!browser->search.cursor)
        browser_tell(browser, "No name %shas '%s'.", browser->top->depth ? "in this zoom " : "",
                     browser->search.text);
}

/* False if there is nothing to do. */
static bool take_step(struct browser *browser)
{
    if (browser->is_seeking)
        seek(browser);
    else if (browser->unfolding)
        unfold_further(browser);
    else if (search_is_scanning(&browser->search, &browser->tree))
        search_scan(&browser->search, &browser->tree);
    else if (browser->search.cursor)
        walk_to_match(browser);
    else
        return false;
    return true;
}

static bool has_time(struct browser *browser)
{
    browser->is_busy |= browser->tree.work >= SLICE;
    return !browser->is_busy;
}

static void list_rows(struct browser *browser)
{
    browser->rows.count = browser->selected_row = 0;
    for (struct node *node = browser->top; node;) {
        bool is_unfolded = browser_is_unfolded(browser, node);

        if (node == browser->selected)
            browser->selected_row = browser->rows.count;
        if (node->depth)
            vec_push(&browser->rows, node);
        if (is_unfolded && !node->is_expanded && has_time(browser))
            lazy_tree_expand(&browser->tree, node);
        if (is_unfolded && node->children) {
            node = node->children;
            continue;
        }
        while (node != browser->top && !node_next_sibling(node))
            node = node->parent;
        node = node == browser->top ? NULL : node_next_sibling(node);
    }
}

bool browser_work(struct browser *browser)
{
    browser->is_busy = false;
    while (has_time(browser) && take_step(browser))
        continue;
    list_rows(browser);
    if (!browser->selected->depth && browser->rows.count && !browser->is_seeking)
        browser->selected = browser->rows.items[0];
    if (browser->details.node != browser->selected && browser->selected->depth && has_time(browser))
        details_find(&browser->details, &browser->tree, browser->selected);
    browser->tree.work = 0;
    return browser->is_busy;
}
