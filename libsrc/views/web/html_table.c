#include "views/web/html_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/model/names.h"
#include "views/table/table.h"
#include "views/text/escape.h"

enum {
    TABLE_BYTES = 192 << 10
};

/* The table of types counts objects, of which one block may hold many. The page has both. */
struct block_counts {
    struct pool types; /* a key for each of `counts` */
    VEC(int64_t) counts;
};

static void block_counts_deinit(struct block_counts *blocks)
{
    pool_deinit(&blocks->types);
    vec_deinit(&blocks->counts);
}

/* The count of the row that has these cells. */
static int64_t *count_of(struct block_counts *blocks, const char *type, const char *wrapper,
                         int64_t stride)
{
    AUTO_FREE char *key = xasprintf("%s\n%s\n%" PRId64, type, wrapper, stride);
    uint32_t id = pool_add_text(&blocks->types, key);

    return id < blocks->counts.count ? &blocks->counts.items[id] : vec_grow(&blocks->counts, 1);
}

static void count_blocks(struct block_counts *blocks, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    int64_t unknown = 0;

    vec_each (sample, &profile->samples) {
        struct metrics metrics = selection_metrics(selection, sample);
        int64_t count = metric_amount(selection->options->metric, &metrics).count;
        struct profile_type type = sample_type(profile, sample);

        if (!count || !selection_has_stack(selection, sample->stack))
            continue;
        if (!type.name) {
            unknown += count;
            continue;
        }
        AUTO_FREE char *label = type_label(profile, &type), *safe_label = text_safe(label);
        AUTO_FREE char *wrapper = text_safe(profile_text(profile, type.wrapper));

        *count_of(blocks, safe_label, wrapper, (int64_t)type.stride) += count;
    }
    *count_of(blocks, "[unknown]", "", 0) += unknown;
}

static struct table_cell cell_by_key(const struct table *table, size_t row, const char *key)
{
    size_t column = 0;

    while (strcmp(table_column_key(table, column), key) != 0)
        column++;
    return table_cell(table, row, column);
}

/* Gives how many bytes it printed. */
static size_t print_cell(FILE *out, struct table_cell cell)
{
    switch (cell.type) {
    case CELL_TEXT:
        return markup_print_json(out, cell.text);
    case CELL_NUMBER:
        return fprintf(out, "%" PRId64, cell.number);
    case CELL_PERCENT:
        return fprintf(out, "{\"percent\":%.2f}", cell.percent);
    case CELL_ADDRESS:
        return fprintf(out, "\"0x%" PRIx64 "\"", cell.address);
    default:
        return fprintf(out, "null");
    }
}

static size_t print_row(FILE *out, const struct table *table, size_t row,
                        struct block_counts *blocks)
{
    size_t bytes = 0;

    for (size_t column = 0; column < table_column_count(table); column++) {
        fputc(column ? ',' : '[', out);
        bytes += print_cell(out, table_cell(table, row, column)) + 1;
    }
    if (blocks->counts.count)
        bytes += fprintf(out, ",%" PRId64,
                         *count_of(blocks, cell_by_key(table, row, "type").text,
                                   cell_by_key(table, row, "wrapper").text,
                                   cell_by_key(table, row, "sizeof").number));
    fputc(']', out);
    return bytes;
}

void html_print_table(FILE *out, const struct selection *selection, enum table_type type)
{
    struct error absent;
    AUTO_TABLE struct table *table = table_create(selection, type, &absent);
    CLEANUP(block_counts_deinit) struct block_counts blocks = {0};

    if (!table) {
        fputs("null", out);
        return;
    }
    if (type == TABLE_TYPE && !(selection->profile->lacks & LACKS_COUNTS))
        count_blocks(&blocks, selection);
    fprintf(out, "{\"rowCount\":%zu,\"columns\":[", table_row_count(table));
    for (size_t column = 0; column < table_column_count(table); column++) {
        fprintf(out, "%s[\"%s\",", column ? "," : "", table_column_key(table, column));
        markup_print_json(out, table_column_title(table, column));
        fputc(']', out);
    }
    fputs(blocks.counts.count ? ",[\"blocks\",\"Blocks\"]],\"rows\":[" : "],\"rows\":[", out);
    for (size_t row = 0, bytes = 0; row < table_row_count(table) && bytes < TABLE_BYTES; row++) {
        fputs(row ? "," : "", out);
        bytes += print_row(out, table, row, &blocks);
    }
    fputs("]}", out);
}
