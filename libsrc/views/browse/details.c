#include "views/browse/details.h"

/* An entry for each id, so that adding to one is an index and no search. */
static void begin_list(detail_list *list, size_t count)
{
    list->count = 0;
    vec_grow(list, count);
}

static int compare_details(const void *left, const void *right)
{
    const struct detail *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: COMPARE(a->id, b->id);
}

static void end_list(detail_list *list, enum metric metric)
{
    size_t kept = 0;

    for (size_t id = 0; id < list->count; id++) {
        struct amount amount = list->items[id].amount;

        if (amount.bytes || amount.count)
            list->items[kept++] = (struct detail){id, amount, llabs(amount_value(amount, metric))};
    }
    list->count = kept;
    vec_sort(list, compare_details);
}

/*
 * The frame whose line leads on towards the allocation: of a function that calls itself, the
 * innermost. For [self] that is its parent's. False if no frame is shown at all.
 */
static bool find_frame(const struct lazy_tree *tree, const struct node *node, struct visit visit,
                       uint32_t *frame)
{
    bool is_self = node->function == FUNCTION_SELF;

    if (node->function <= FUNCTION_SKIPPED && (!is_self || tree->shape.inverted))
        return false;
    if (!tree->shape.inverted) {
        visit.at = lazy_tree_advance(tree, visit, node->function) - 1;
        while (tree->shown.items[tree->catalog->calls[visit.at]] == FUNCTION_SELF)
            visit.at--;
    }
    *frame = tree->catalog->calls[visit.at];
    return true;
}

void details_find(struct details *details, struct lazy_tree *tree, const struct node *node)
{
    const struct kind_catalog *catalog = tree->catalog;
    struct amount_columns columns = catalog_columns(catalog, tree->shape.metric);
    uint32_t frame;

    details->node = node;
    begin_list(&details->sizes, pool_count(&catalog->sizes));
    begin_list(&details->types, pool_count(&catalog->types));
    begin_list(&details->lines, catalog->frames.count);
    for (uint32_t i = 0; i < node->visit_count; i++) {
        uint32_t stack = node->visits[i].stack;

        for (uint32_t at = catalog->first_piece[stack]; at < catalog->first_piece[stack + 1];
             at++) {
            struct catalog_piece piece = catalog->pieces[at];

            amount_add(&details->sizes.items[piece.size].amount, piece_amount(columns, at));
            amount_add(&details->types.items[piece.type].amount, piece_amount(columns, at));
        }
        if (find_frame(tree, node, node->visits[i], &frame))
            amount_add(&details->lines.items[frame].amount, tree->courses.items[stack].amount);
    }
    end_list(&details->sizes, tree->shape.metric);
    end_list(&details->types, tree->shape.metric);
    end_list(&details->lines, tree->shape.metric);
    tree->work += node->visit_count;
}

void details_deinit(struct details *details)
{
    vec_deinit(&details->sizes);
    vec_deinit(&details->types);
    vec_deinit(&details->lines);
}
