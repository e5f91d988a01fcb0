/*
 * The Semi-NCA algorithm of Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice"
 * (2006). Nothing recurses, since a list of millions of blocks is a path that deep. Nodes go by
 * their number in a depth-first search.
 */
#include "heap/graph/dominators.h"

#include <stdbool.h>
#include <sys/param.h>

#include "base/vec.h"

/* An edge that is not in the search's tree. Most heaps have few. */
struct other_edge {
    uint32_t source;
    uint32_t next; /* 1 + the index of another with the same target, or 0 */
};

struct search {
    uint32_t *parents;
    uint32_t *first_other; /* by target, as `next` */
    VEC(struct other_edge) others;
};

static void search_depth_first(struct search *search, struct dominator_tree *tree,
                               const struct flow_graph *graph)
{
    AUTO_FREE uint32_t *numbers = xcalloc(graph->node_count, sizeof(*numbers)); /* 1 + each */
    AUTO_FREE uint32_t *cursors = xreallocarray(NULL, graph->node_count, sizeof(*cursors));
    uint32_t current = 0, depth = 0;

    tree->nodes[0] = graph->start;
    numbers[graph->start] = tree->count = 1;
    cursors[0] = graph->first_target[graph->start];
    for (;;) {
        if (cursors[depth] == graph->first_target[tree->nodes[current] + 1]) {
            if (!depth--)
                return;
            current = search->parents[current];
            continue;
        }
        uint32_t target = graph->targets[cursors[depth]++];

        if (numbers[target]) {
            uint32_t *first = &search->first_other[numbers[target] - 1];

            vec_push(&search->others, {current, *first});
            *first = search->others.count;
            continue;
        }
        search->parents[tree->count] = current;
        current = tree->count++;
        tree->nodes[current] = target;
        numbers[target] = tree->count;
        cursors[++depth] = graph->first_target[target];
    }
}

/* The nodes after `done` are linked to an ancestor, and know the least semidominator up to it. */
struct forest {
    uint32_t *ancestors, *least;
    VEC(uint32_t) path;
};

static uint32_t least_semidominator(struct forest *forest, uint32_t node, uint32_t done)
{
    if (node <= done)
        return node;
    for (uint32_t at = node; forest->ancestors[at] > done; at = forest->ancestors[at])
        vec_push(&forest->path, at);
    while (forest->path.count) {
        uint32_t at = forest->path.items[--forest->path.count], above = forest->ancestors[at];

        forest->least[at] = MIN(forest->least[at], forest->least[above]);
        forest->ancestors[at] = forest->ancestors[above];
    }
    return forest->least[node];
}

/* Leaves each node's semidominator in `first_other`, which is not needed after its turn. */
static void find_semidominators(struct search *search, uint32_t count)
{
    struct forest forest = {.ancestors = xmemdup(search->parents, count * sizeof(uint32_t)),
                            .least = xreallocarray(NULL, count, sizeof(uint32_t))};

    for (uint32_t node = count - 1; node > 0; node--) {
        uint32_t semidominator = search->parents[node];

        for (uint32_t i = search->first_other[node]; i; i = search->others.items[i - 1].next) {
            uint32_t least = least_semidominator(&forest, search->others.items[i - 1].source, node);

            semidominator = MIN(semidominator, least);
        }
        search->first_other[node] = forest.least[node] = semidominator;
    }
    free(forest.ancestors);
    free(forest.least);
    vec_deinit(&forest.path);
}

/*
 * A dominator is the nearest ancestor, among the parent's dominators, that is not after the
 * semidominator. Climbing there one by one is quadratic on a long list whose items are also in an
 * array, so each node has a link that skips some, as in a skew-binary list.
 */
static void find_dominators(uint32_t *dominators, const uint32_t *semidominators, uint32_t count)
{
    AUTO_FREE uint32_t *skips = xcalloc(count, sizeof(*skips));
    AUTO_FREE uint8_t *ranks = xcalloc(count, sizeof(*ranks));

    for (uint32_t node = 1; node < count; node++) {
        uint32_t above = dominators[node];

        while (above > semidominators[node])
            above = skips[above] > semidominators[node] ? skips[above] : dominators[above];
        bool joins = above && skips[above] && ranks[above] == ranks[skips[above]];

        dominators[node] = above;
        skips[node] = joins ? skips[skips[above]] : above;
        ranks[node] = joins ? ranks[above] + 1 : 0;
    }
}

void dominator_tree_init(struct dominator_tree *tree, struct flow_graph *graph)
{
    struct search search = {.parents = xcalloc(graph->node_count, sizeof(uint32_t)),
                            .first_other = xcalloc(graph->node_count, sizeof(uint32_t))};

    tree->nodes = xreallocarray(NULL, graph->node_count, sizeof(*tree->nodes));
    search_depth_first(&search, tree, graph);
    free(TAKE(graph->first_target));
    free(TAKE(graph->targets));
    find_semidominators(&search, tree->count);
    vec_deinit(&search.others);
    find_dominators(search.parents, search.first_other, tree->count);
    tree->dominators = search.parents;
    free(search.first_other);
}

void dominator_tree_deinit(struct dominator_tree *tree)
{
    free(TAKE(tree->nodes));
    free(TAKE(tree->dominators));
}
