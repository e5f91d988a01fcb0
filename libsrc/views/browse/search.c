#include "views/browse/search.h"

#include <sys/param.h>

enum {
    SCAN_STACKS = 10000,
    FRAMES_PER_VISIT = 8, /* so many frames in a row cost as much as one visit */
};

void search_set(struct search *search, const char *text)
{
    const char *start = text ? text + strspn(text, " ") : "";
    int length = strlen(start);

    while (length && start[length - 1] == ' ')
        length--;
    free(search->text);
    search->text = length ? xasprintf("%.*s", length, start) : NULL;
}

void search_restart(struct search *search, const struct lazy_tree *tree)
{
    search->cursor = NULL;
    search->scanned = search->weight = search->matches.count = 0;
    if (!search->text)
        return;
    vec_each (function, &tree->catalog->functions)
        vec_push(&search->matches, strcasestr(function->name, search->text) != NULL);
    search->matches.items[FUNCTION_SELF] = false;
    if (search->reaches.count < tree->catalog->stack_count)
        vec_grow(&search->reaches, tree->catalog->stack_count - search->reaches.count);
}

void search_deinit(struct search *search)
{
    free(search->text);
    vec_deinit(&search->matches);
    vec_deinit(&search->reaches);
}

void search_scan(struct search *search, struct lazy_tree *tree)
{
    uint32_t end = MIN(search->scanned + SCAN_STACKS, tree->root.visit_count);

    for (; search->scanned < end; search->scanned++) {
        struct visit before = tree->root.visits[search->scanned];
        struct course course = tree->courses.items[before.stack];
        int32_t at = course.end - tree->step;

        while (at != before.at &&
               !search->matches.items[tree->shown.items[tree->catalog->calls[at]]])
            at -= tree->step;
        search->reaches.items[before.stack] = at;
        if (at != before.at)
            search->weight += llabs(amount_value(course.amount, tree->shape.metric));
        tree->work += 1 + abs(course.end - at) / FRAMES_PER_VISIT;
    }
}

void search_begin_walk(struct search *search, struct node *from, bool backwards)
{
    search->cursor = search->text ? from : NULL;
    search->backwards = backwards;
    search->descending = false;
    search->laps = 0;
}

/* If so, the node is expanded. */
static bool has_match_below(const struct search *search, struct lazy_tree *tree, struct node *node)
{
    bool found = !node->depth;

    for (uint32_t i = 0; i < node->visit_count && !found; i++, tree->work++)
        found =
            (search->reaches.items[node->visits[i].stack] - node->visits[i].at) * tree->step > 0;
    if (found)
        lazy_tree_expand(tree, node);
    return found && node->child_count;
}

static void step_forwards(struct search *search, struct lazy_tree *tree, struct node *top)
{
    struct node *node = search->cursor;

    if (has_match_below(search, tree, node)) {
        search->cursor = node->children;
        return;
    }
    while (node != top && !node_next_sibling(node))
        node = node->parent;
    search->laps += node == top;
    search->cursor = node == top ? top : node_next_sibling(node);
}

/* The row before a node is the last one below its earlier sibling, or else its parent. */
static void step_backwards(struct search *search, struct lazy_tree *tree, struct node *top)
{
    struct node *node = search->cursor;

    if (search->descending) {
        search->descending = has_match_below(search, tree, node);
        if (search->descending)
            search->cursor = &node->children[node->child_count - 1];
    } else if (node == top) {
        search->laps++;
        search->descending = true;
    } else {
        search->descending = node != node->parent->children;
        search->cursor = search->descending ? node - 1 : node->parent;
    }
}

struct node *search_step(struct search *search, struct lazy_tree *tree, struct node *top)
{
    (search->backwards ? step_backwards : step_forwards)(search, tree, top);
    if (!search->descending && search_matches(search, search->cursor))
        return TAKE(search->cursor);
    if (search->laps > 1)
        search->cursor = NULL;
    return NULL;
}
