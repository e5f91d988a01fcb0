#include "views/model/call_tree.h"

/* The sum of all the stacks before one, so that any run of them adds up at once. */
struct running_sum {
    struct metrics metrics;
    int64_t weight;
};

struct call_tree {
    const struct stack_set *set;
    struct running_sum *sums;
};

struct call_tree *call_tree_create(const struct stack_set *set)
{
    struct call_tree *tree = xcalloc(1, sizeof(*tree));
    struct running_sum *sum = xcalloc(set->stacks.count + 1, sizeof(*sum));

    *tree = (struct call_tree){set, sum};
    vec_each (stack, &set->stacks) {
        sum[1] = sum[0];
        sum++;
        metrics_add(&sum->metrics, &stack->metrics);
        sum->weight += llabs(metric_value(set->selection->options->metric, &stack->metrics));
    }
    return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
    if (tree)
        free(tree->sums);
    free(tree);
}

void call_tree_destroy_pointer(struct call_tree **tree)
{
    call_tree_destroy(*tree);
}

static struct tree_node node_of(const struct call_tree *tree, uint32_t depth, uint32_t first,
                                uint32_t end)
{
    struct tree_node node = {
        .depth = depth,
        .first = first,
        .count = end - first,
        .total = tree->sums[end].metrics,
        .weight = tree->sums[end].weight - tree->sums[first].weight,
    };

    metrics_subtract(&node.total, &tree->sums[first].metrics);
    if (!depth)
        return node;
    const struct merged_stack *stack = &tree->set->stacks.items[first];

    node.frame = stack_frame(tree->set, stack, depth - 1);
    if (stack->depth == depth)
        node.self = stack->metrics;
    return node;
}

struct tree_node call_tree_root(const struct call_tree *tree)
{
    return node_of(tree, 0, 0, tree->set->stacks.count);
}

/* The end of the stacks that have the frame which stack `first` has at `level`. */
static uint32_t end_of_run(const struct stack_set *set, uint32_t level, uint32_t first,
                           uint32_t end)
{
    uint32_t frame = stack_frame(set, &set->stacks.items[first], level);

    while (end - first > 1) {
        uint32_t middle = first + (end - first) / 2;

        if (stack_frame(set, &set->stacks.items[middle], level) == frame)
            first = middle;
        else
            end = middle;
    }
    return end;
}

static int compare_nodes(const void *left, const void *right)
{
    const struct tree_node *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->first, b->first);
}

struct tree_nodes call_tree_children(const struct call_tree *tree, const struct tree_node *parent)
{
    struct tree_nodes children = {0};
    uint32_t first = parent->first, end = first + parent->count;

    if (first < end && tree->set->stacks.items[first].depth == parent->depth)
        first++;
    for (uint32_t next; first < end; first = next) {
        next = end_of_run(tree->set, parent->depth, first, end);
        vec_push(&children.nodes, node_of(tree, parent->depth + 1, first, next));
    }
    vec_sort(&children.nodes, compare_nodes);
    return children;
}
