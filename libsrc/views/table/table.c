#include "views/table/table_parts.h"

struct order {
    const struct table *table;
    enum column_id keys[COLUMN_COUNT];
    size_t count;
};

const char *table_sort_key(enum table_type type, size_t index)
{
    struct columns columns = columns_of(type);

    return index < columns.count ? column_key(columns.items[index].id) : NULL;
}

static int refuse_key(enum table_type type, const char *key, struct error *err)
{
    AUTO_VEC VEC(char) keys = {0};
    struct columns columns = columns_of(type);

    vec_each (column, &columns) {
        vec_push(&keys, ' ');
        vec_append(&keys, column_key(column->id), strlen(column_key(column->id)));
    }
    return fail(err, "'%.100s' is not a sort key of table %s; choose from:%.*s", key,
                table_type_names[type], (int)keys.count, keys.items);
}

static int parse_order(struct order *order, enum table_type type, const char *sort,
                       struct error *err)
{
    AUTO_FREE char *copy = xstrdup(sort ? sort : "");
    bool taken[COLUMN_COUNT] = {0};
    struct columns columns = columns_of(type);

    for (char *rest, *key = strtok_r(copy, ", ", &rest); key; key = strtok_r(NULL, ", ", &rest)) {
        const struct column *column = columns.items;

        while (column->id != COLUMN_END && strcasecmp(key, column_key(column->id)) != 0)
            column++;
        if (column->id == COLUMN_END)
            return refuse_key(type, key, err);
        if (!taken[column->id])
            order->keys[order->count++] = column->id;
        taken[column->id] = true;
    }
    return sort && !order->count ? refuse_key(type, sort, err) : 0;
}

int table_check_sort(enum table_type type, const char *sort, struct error *err)
{
    return parse_order(&(struct order){0}, type, sort, err);
}

static int compare_identities(const struct table_row *a, const struct table_row *b)
{
    return COMPARE(a->address, b->address) ?: COMPARE((uintptr_t)a->subject, (uintptr_t)b->subject);
}

static int compare_for_merging(const void *a, const void *b)
{
    return compare_identities(a, b) ?: column_compare(COLUMN_EVIDENCE, a, b);
}

static void merge_row(struct table *table, struct table_row *sum, const struct table_row *row,
                      bool new_evidence)
{
    metrics_add(&sum->metrics, &row->metrics);
    amount_add(&sum->objects, row->objects);
    if (!new_evidence)
        return;
    AUTO_FREE char *both = xasprintf("%s; %s", sum->evidence ? sum->evidence : "", row->evidence);

    sum->evidence = sum->evidence && *sum->evidence ? table_text(table, both) : row->evidence;
}

/* Every lifetime has its row, and so has the type [unknown], which alone has no evidence. */
static bool is_shown(const struct table *table, const struct table_row *row)
{
    if (table->type == TABLE_TYPE)
        return row->objects.bytes || row->objects.count || !row->evidence;
    return table->type == TABLE_LIFETIME || table_is_of_scan(table) ||
           !metrics_are_zero(&row->metrics);
}

static void merge_rows(struct table *table)
{
    struct table_row *rows = table->rows.items;
    size_t kept = 0;

    vec_sort(&table->rows, compare_for_merging);
    for (size_t i = 0, next; i < table->rows.count; i = next) {
        struct table_row sum = rows[i];

        for (next = i + 1; next < table->rows.count && !compare_identities(&sum, &rows[next]);
             next++)
            merge_row(table, &sum, &rows[next], rows[next].evidence != rows[next - 1].evidence);
        if (is_shown(table, &sum))
            rows[kept++] = sum;
    }
    table->rows.count = kept;
}

static int64_t weight_of(const struct table *table, const struct table_row *row)
{
    enum metric metric = table->selection->options->metric;

    if (table_is_of_scan(table))
        return llabs(row->objects.bytes);
    if (table->type == TABLE_TYPE)
        return llabs(metric_is_bytes(metric) ? row->objects.bytes : row->objects.count);
    return table->type == TABLE_LIFETIME ? 0 : llabs(metric_value(metric, &row->metrics));
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct order *order = context;
    const struct table *table = order->table;
    int result = 0;

    for (size_t i = 0; !result && i < order->count; i++)
        result = column_compare(order->keys[i], a, b);
    if (!result)
        result = COMPARE(weight_of(table, b), weight_of(table, a));
    if (!result && table->type != TABLE_LIFETIME && table->type != TABLE_TYPE)
        result = column_compare(COLUMN_BYTES, a, b);
    /* Rows that agree in every column look the same in either order. */
    for (size_t i = 0; !result && i < table->columns.count; i++)
        result = column_compare(table->columns.items[i].id, a, b);
    return result;
}

struct table *table_create(const struct selection *selection, enum table_type type,
                           struct error *err)
{
    AUTO_TABLE struct table *table = xcalloc(1, sizeof(*table));
    struct order order = {.table = table};
    struct columns columns = columns_of(type);

    table->selection = selection;
    table->type = type;
    vec_each (column, &columns)
        if (column->use != IN_SORTING &&
            (column->use != IN_PAGE_TABLES || selection->kind == KIND_PAGE))
            vec_push(&table->columns, *column);
    if (parse_order(&order, type, selection->options->sort, err) < 0 ||
        table_add_rows(table, err) < 0)
        return NULL;
    for (size_t i = 0; i < order.count; i++)
        table->is_sort_key[order.keys[i]] = true;
    merge_rows(table);
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(*table->rows.items), compare_rows,
                &order);
    return TAKE(table);
}

void table_destroy(struct table *table)
{
    if (!table)
        return;
    vec_deinit(&table->columns);
    vec_deinit(&table->rows);
    pool_deinit(&table->interned);
    free(table->note);
    free(table);
}

void table_destroy_pointer(struct table **table)
{
    table_destroy(*table);
}

size_t table_row_count(const struct table *table)
{
    return table->rows.count;
}

size_t table_column_count(const struct table *table)
{
    return table->columns.count;
}

const char *table_column_key(const struct table *table, size_t column)
{
    return column_key(table->columns.items[column].id);
}

const char *table_column_title(const struct table *table, size_t column)
{
    enum column_id id = table->columns.items[column].id;

    return column_title(id == COLUMN_PTR && table->selection->kind == KIND_PAGE ? COLUMN_PAGE : id);
}

struct table_cell table_cell(const struct table *table, size_t row, size_t column)
{
    enum column_id id = table->columns.items[column].id;

    if (column_is_lacking(id, table->selection))
        return (struct table_cell){.type = CELL_NULL};
    return column_cell(id, &table->rows.items[row]);
}
