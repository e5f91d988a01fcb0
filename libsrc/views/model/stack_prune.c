/* --min-percent for the exports. */
#include "views/model/stack_parts.h"

#include <math.h>
#include <sys/param.h>

#include "views/model/call_tree.h"

int64_t least_weight(int64_t whole, double percent)
{
    /* The margin keeps 0.3% of 1000 from rounding up to 4. */
    return MAX(1, (int64_t)ceill((long double)whole * percent / 100 - 1e-6));
}

static struct merged_stack rest_of(struct stack_set *set, const struct tree_node *node)
{
    struct merged_stack rest = set->stacks.items[node->first + node->count - 1];

    rest.call_count = MIN(rest.call_count, node->depth);
    rest.depth = node->depth + 1;
    rest.metrics = (struct metrics){0};
    return rest;
}

void stack_set_prune(struct stack_set *set, double percent)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(set);
    AUTO_VEC VEC(struct tree_node) waiting = {0};
    __typeof__(set->stacks) kept = {0};
    uint32_t others = stack_set_frame(set, FRAME_GAP, "[others]", "", "");
    int64_t threshold = least_weight(call_tree_root(tree).weight, percent);

    if (set->stacks.count)
        vec_push(&waiting, call_tree_root(tree));
    while (waiting.count) {
        struct tree_node node = waiting.items[--waiting.count];
        AUTO_VEC struct tree_nodes children = call_tree_children(tree, &node);
        struct merged_stack rest = rest_of(set, &node);

        if (set->stacks.items[node.first].depth == node.depth)
            vec_push(&kept, set->stacks.items[node.first]);
        vec_each (child, &children.nodes)
            if (child->weight >= threshold)
                vec_push(&waiting, *child);
            else
                metrics_add(&rest.metrics, &child->total);
        if (metrics_are_zero(&rest.metrics))
            continue;
        rest.leaves[node.depth - rest.call_count] = others;
        vec_push(&kept, rest);
    }
    free(TAKE(set->stack_of));
    vec_deinit(&set->stacks);
    set->stacks = kept;
}
