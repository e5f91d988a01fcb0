/* The rows of `table resident` and `table holder`. */
#include "views/model/holder_tree.h"
#include "views/model/scan_parts.h"
#include "views/table/table_parts.h"

static struct table_row *add_row(struct table *table, const char *name)
{
    struct table_subject subject = {.name = table_text(table, name)};
    uint32_t id = pool_add(&table->interned, &subject, sizeof(subject), NULL);

    vec_push(&table->rows, {.subject = pool_bytes(&table->interned, id)});
    return vec_last(&table->rows);
}

int table_add_parts(struct table *table, struct error *err)
{
    if (selection_check_scan(table->selection, err))
        return -1;
    AUTO_RESIDENT_PARTS struct resident_parts parts = resident_parts_of(table->selection);

    for (enum memory_part part = 0; part < PART_COUNT; part++) {
        struct part_sum sum = parts.parts[part];
        bool is_unknown = parts.unwalked && part <= PART_HEAP_METADATA;

        if (!sum.resident && !sum.swapped && (is_unknown || part == PART_MEMSCOPE))
            continue;
        struct table_row *row = add_row(table, memory_part_names[part]);

        row->objects.bytes = sum.resident;
        row->swapped = sum.swapped;
    }
    if (parts.unwalked)
        table->note = xasprintf("the heap of %s cannot be walked, so all of it but a window's "
                                "blocks is in `anonymous`, whether used or free",
                                parts.unwalked);
    return 0;
}

int table_add_holders(struct table *table, struct error *err)
{
    if (selection_check_scan(table->selection, err))
        return -1;
    AUTO_HOLDER_TREE holder_tree tree = holder_tree_of(table->selection);

    vec_each (index, &tree.items->children) {
        const struct holder *root = &tree.items[*index];

        if (root->retained.bytes || root->retained.count)
            add_row(table, root->name)->objects = root->retained;
    }
    return 0;
}
