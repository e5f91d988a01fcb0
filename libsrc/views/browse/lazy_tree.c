#include "views/browse/lazy_tree.h"

/* Far enough ahead that a stack's frames have arrived from memory when their turn comes. */
enum {
    PREFETCH = 16
};

static void *keep_block(struct lazy_tree *tree, void *block)
{
    vec_push(&tree->blocks, block);
    return block;
}

static void forget_nodes(struct lazy_tree *tree)
{
    vec_each (block, &tree->blocks)
        free(*block);
    tree->blocks.count = 0;
}

void lazy_tree_deinit(struct lazy_tree *tree)
{
    forget_nodes(tree);
    vec_deinit(&tree->blocks);
    vec_deinit(&tree->courses);
    vec_deinit(&tree->shown);
}

/* Gives a flag for each frame: whether it is a root. The caller frees it. */
static bool *judge_frames(struct lazy_tree *tree)
{
    const struct kind_catalog *catalog = tree->catalog;
    bool *is_root = xcalloc(catalog->frames.count, sizeof(*is_root));

    tree->shown.count = 0;
    vec_each (frame, &catalog->frames) {
        unsigned marks = tree->shape.marks[frame->function];
        bool is_hidden = catalog->functions.items[frame->function].is_code &&
                         (marks & FUNCTION_IS_SKIPPED || (tree->shape.own && !frame->is_own));

        is_root[tree->shown.count] = marks & FUNCTION_IS_ROOT;
        vec_push(&tree->shown, is_hidden ? FUNCTION_SELF : frame->function);
    }
    return is_root;
}

static struct course course_of(const struct lazy_tree *tree, uint32_t stack, const bool *is_root,
                               struct amount_columns columns)
{
    const struct kind_catalog *catalog = tree->catalog;
    int32_t first = catalog->first_call[stack], end = catalog->first_call[stack + 1];
    struct amount amount = {0};

    for (uint32_t i = catalog->first_piece[stack]; i < catalog->first_piece[stack + 1]; i++)
        amount_add(&amount, piece_amount(columns, i));
    if (!amount.bytes && !amount.count)
        first = end;
    while (tree->shape.has_roots && first < end && !is_root[catalog->calls[first]])
        first++;
    return tree->shape.inverted ? (struct course){end - 1, first - 1, amount}
                                : (struct course){first, end, amount};
}

static void charge(const struct lazy_tree *tree, struct node *node, uint32_t stack)
{
    struct amount amount = tree->courses.items[stack].amount;

    amount_add(&node->amount, amount);
    node->weight += llabs(amount_value(amount, tree->shape.metric));
    node->visit_count++;
}

void lazy_tree_build(struct lazy_tree *tree, const struct kind_catalog *catalog,
                     struct tree_shape shape)
{
    forget_nodes(tree);
    tree->catalog = catalog;
    tree->shape = shape;
    tree->step = shape.inverted ? -1 : 1;
    AUTO_FREE bool *is_root = judge_frames(tree);
    struct amount_columns columns = catalog_columns(catalog, shape.metric);
    struct visit *visits =
        keep_block(tree, xreallocarray(NULL, catalog->stack_count, sizeof(*visits)));

    tree->root = (struct node){.visits = visits, .key = shape.inverted};
    if (tree->courses.count < catalog->stack_count)
        vec_grow(&tree->courses, catalog->stack_count - tree->courses.count);
    for (uint32_t stack = 0; stack < catalog->stack_count; stack++) {
        struct course course = course_of(tree, stack, is_root, columns);

        tree->courses.items[stack] = course;
        if (course.begin == course.end)
            continue;
        *visits++ = (struct visit){stack, course.begin - tree->step};
        charge(tree, &tree->root, stack);
    }
    tree->work += (size_t)catalog->stack_count * (1 + shape.has_roots);
}

/* The child's function for a stack that has advanced to `visit`. */
static uint32_t function_at(const struct lazy_tree *tree, struct visit visit, bool from_root)
{
    if (visit.at != tree->courses.items[visit.stack].end)
        return tree->shown.items[tree->catalog->calls[visit.at]];
    return !from_root ? FUNCTION_SELF : tree->shape.own ? FUNCTION_SYSTEM : FUNCTION_SKIPPED;
}

static struct node child_of(const struct lazy_tree *tree, struct node *parent, uint32_t function)
{
    return (struct node){
        .parent = parent,
        .function = function,
        .depth = parent->depth + 1,
        .key = hash_number(hash_number(parent->key) + tree->catalog->functions.items[function].key),
        .is_expanded = function <= FUNCTION_SKIPPED,
    };
}

/* Puts the visits of each child together, in the order that they had. */
static void deal_out(struct lazy_tree *tree, struct node *node, const struct visit *visits,
                     const uint32_t *child_of_visit)
{
    struct visit *dealt = keep_block(tree, xreallocarray(NULL, node->visit_count, sizeof(*dealt)));
    AUTO_FREE struct visit **next = xcalloc(node->child_count, sizeof(*next));

    for (uint32_t i = 0; i < node->child_count; i++) {
        node->children[i].visits = next[i] = dealt;
        dealt += node->children[i].visit_count;
    }
    for (uint32_t i = 0; i < node->visit_count; i++)
        *next[child_of_visit[i]]++ = visits[i];
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->function, b->function);
}

void lazy_tree_expand(struct lazy_tree *tree, struct node *node)
{
    if (node->is_expanded || !lazy_tree_has_children(tree, node))
        return;
    AUTO_FREE struct visit *visits = xreallocarray(NULL, node->visit_count, sizeof(*visits));
    AUTO_FREE uint32_t *child_of_visit = xreallocarray(NULL, node->visit_count, sizeof(uint32_t));
    AUTO_FREE uint32_t *numbers = xcalloc(tree->catalog->functions.count, sizeof(*numbers));
    VEC(struct node) children = {0};

    for (uint32_t i = 0; i < node->visit_count; i++) {
        struct visit visit = node->visits[i];

        if (i + PREFETCH < node->visit_count)
            __builtin_prefetch(tree->catalog->calls + (node->visits[i + PREFETCH].at + tree->step));
        visit.at = lazy_tree_advance(tree, visit, node->function);
        uint32_t function = function_at(tree, visit, !node->depth);

        if (!children.items || !numbers[function]) {
            vec_push(&children, child_of(tree, node, function));
            numbers[function] = children.count;
        }
        visits[i] = visit;
        child_of_visit[i] = numbers[function] - 1;
        charge(tree, &children.items[child_of_visit[i]], visit.stack);
    }
    node->children = keep_block(tree, children.items);
    node->child_count = children.count;
    node->is_expanded = true;
    if (children.count == 1)
        children.items[0].visits = keep_block(tree, TAKE(visits));
    else
        deal_out(tree, node, visits, child_of_visit);
    vec_sort(&children, compare_nodes);
    vec_each (child, &children)
        child->indent = node->indent + (children.count > 1 ? 2 : 1);
    tree->work += node->visit_count + tree->catalog->functions.count / 64;
}

bool lazy_tree_has_children(const struct lazy_tree *tree, struct node *node)
{
    for (uint32_t i = 0; i < node->visit_count && !node->has_callees && !node->is_expanded; i++)
        node->has_callees =
            !node->depth || lazy_tree_advance(tree, node->visits[i], node->function) !=
                                tree->courses.items[node->visits[i].stack].end;
    node->is_expanded |= !node->has_callees;
    return node->has_callees;
}

void node_path(const struct lazy_tree *tree, const struct node *node, tree_path *path)
{
    path->count = 0;
    vec_grow(path, node->depth);
    for (; node->depth; node = node->parent)
        path->items[node->depth - 1] = tree->catalog->functions.items[node->function].key;
}

void lazy_tree_path_to(const struct lazy_tree *tree, struct visit goal, tree_path *path)
{
    struct course course = tree->courses.items[goal.stack];
    struct visit visit = {goal.stack, course.begin - tree->step};

    path->count = 0;
    for (uint32_t function = FUNCTION_SELF; course.begin != course.end;) {
        visit.at = lazy_tree_advance(tree, visit, function);
        if (path->count && (visit.at == course.end || (visit.at - goal.at) * tree->step > 0))
            return;
        function = function_at(tree, visit, true);
        vec_push(path, tree->catalog->functions.items[function].key);
    }
}

struct visit node_heaviest_visit(struct lazy_tree *tree, const struct node *node)
{
    struct visit heaviest = node->visits[0];
    int64_t most = 0;

    for (const struct visit *visit = node->visits; visit < node->visits + node->visit_count;
         visit++) {
        int64_t weight =
            llabs(amount_value(tree->courses.items[visit->stack].amount, tree->shape.metric));

        if (weight > most) {
            most = weight;
            heaviest = *visit;
        }
    }
    return heaviest;
}
