#include "views/model/holder_tree.h"

#include "base/text.h"

static int by_size(const void *left, const void *right, void *nodes)
{
    const struct holder *a = (const struct holder *)nodes + *(const uint32_t *)left;
    const struct holder *b = (const struct holder *)nodes + *(const uint32_t *)right;

    return COMPARE(llabs(b->retained.bytes), llabs(a->retained.bytes)) ?: strcmp(a->name, b->name);
}

struct place {
    uint32_t node, depth;
};

holder_tree holder_tree_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE struct place *places = xcalloc(profile->holders.count + 1, sizeof(*places));
    AUTO_VEC VEC(text_id) names = {0};
    CLEANUP(map_deinit) struct map children = {0};
    holder_tree tree = {0};

    vec_push(&tree, {.name = xstrdup("")});
    vec_push(&names, 0);
    vec_each (holder, &profile->holders) {
        struct place parent = places[holder->parent];
        struct place *place = &places[holder - profile->holders.items + 1];

        *place = parent;
        /* Two sites may turn out to have one type, which is then counted in the parent already. */
        if (!selection->process_passes[holder->process] || parent.depth == MAX_HOLDER_DEPTH ||
            (parent.depth > 1 && names.items[parent.node] == holder->name))
            continue;
        uint64_t *node = map_insert(&children, (uint64_t)parent.node << 32 | holder->name, NULL);

        if (!*node) {
            *node = tree.count;
            vec_push(&tree.items[parent.node].children, *node);
            vec_push(&tree, {text_safe(profile_text(profile, holder->name)), .role = holder->role});
            vec_push(&names, holder->name);
        }
        *place = (struct place){*node, parent.depth + 1};
        amount_add(&tree.items[*node].retained, holder->retained);
        if (!parent.depth)
            amount_add(&tree.items[0].retained, holder->retained);
    }
    vec_each (node, &tree)
        if (node->children.count)
            qsort_r(node->children.items, node->children.count, sizeof(uint32_t), by_size,
                    tree.items);
    return tree;
}

void holder_tree_deinit(holder_tree *tree)
{
    vec_each (node, tree) {
        free(node->name);
        vec_deinit(&node->children);
    }
    vec_deinit(tree);
}

const struct holder *holder_main_child(const holder_tree *tree, const struct holder *node)
{
    const struct holder *child = node->children.count ? &tree->items[*node->children.items] : NULL;

    return child && llabs(child->retained.bytes) > llabs(node->retained.bytes) / 2 ? child : NULL;
}
