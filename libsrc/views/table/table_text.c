/* Tables for people, in the manner of perf kmem. */
#include "views/table/table_parts.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "views/model/numbers.h"
#include "views/model/short_name.h"
#include "views/text/report_scan.h"

enum {
    LEAST_CALLSITE_ROOM = 36, /* perf kmem's columns alone outgrow 80, so a name keeps this much */
    LEAST_TYPE_WIDTH = 16,
};

struct text_column {
    size_t index;
    enum column_id id;
    bool per_hit, is_text;
    size_t room;  /* what a name is shortened to */
    size_t width; /* a cell that is wider still gets a line of its own */
};

struct grid {
    struct page page;
    const struct table *table;
    VEC(struct text_column) columns;
    const char *bar; /* after a column; "" where the page has no room for it */
};

static bool is_kmem(const struct table *table)
{
    return table->type == TABLE_CALLER || table->type == TABLE_ALLOC;
}

static bool is_in_text(const struct table *table, struct column column)
{
    const struct selection *selection = table->selection;
    enum metric metric = selection->options->metric;

    if (column_is_lacking(column.id, selection))
        return false;
    if (column.id == COLUMN_METRICS + metric || table->is_sort_key[column.id])
        return true;
    if (metric_first(metric) == METRIC_LEAKED &&
        column.id == COLUMN_METRICS + METRIC_INDIRECT + (metric - METRIC_LEAKED))
        return true;
    /* The count of the metric's blocks, unless the table is wide enough without it. */
    if (!is_kmem(table) && metric <= METRIC_ALLOC &&
        column.id == COLUMN_METRICS + metric_last(metric))
        return true;
    /* A metric that has no column of its own takes the peak's room. */
    if (column.id == COLUMN_METRICS + METRIC_PEAK &&
        metric_table[metric].lack & LACKS_LATER_METRICS)
        return false;
    if (column.use == IN_DATA)
        return column.id == COLUMN_PID && selection->profile->processes.count > 1;
    return column.use != IN_BYTE_TABLES || selection->kind != KIND_PAGE;
}

static char *number_text(const struct grid *grid, const struct text_column *column, size_t row,
                         int64_t number)
{
    int64_t hits = grid->table->rows.items[row].metrics.alloc.count;

    if (column->per_hit)
        return xasprintf("%" PRId64 "/%" PRId64, number, hits ? number / hits : 0);
    return xasprintf("%" PRId64, number);
}

/* One that is too wide for its column even when tidied gets a line of its own. */
static char *type_text(const struct page *page, const char *name, size_t room)
{
    bool as_it_is = text_width(name) <= room || page->selection->options->full_names;
    AUTO_FREE char *tidied = as_it_is ? NULL : tidy_type(name);

    return page_type(page, tidied ?: name, page->width - 1);
}

static char *cell_text(const struct grid *grid, const struct text_column *column, size_t row)
{
    struct table_cell cell = table_cell(grid->table, row, column->index);

    switch (cell.type) {
    case CELL_TEXT:
        if (column->id == COLUMN_TYPE)
            return type_text(&grid->page, cell.text, column->room);
        return text_width(cell.text) > column->room
                   ? page_name(&grid->page, cell.text, column->room)
                   : xstrdup(cell.text);
    case CELL_NUMBER:
        return number_text(grid, column, row, cell.number);
    case CELL_PERCENT:
        return xasprintf("%.3f%%", cell.percent);
    case CELL_ADDRESS:
        return xasprintf("0x%" PRIx64, cell.address);
    default:
        return xstrdup("-");
    }
}

static char *title_text(const struct grid *grid, const struct text_column *column)
{
    return xasprintf("%s%s", table_column_title(grid->table, column->index),
                     column->per_hit ? "/Per" : "");
}

static void measure(const struct grid *grid, struct text_column *column, size_t rows)
{
    AUTO_FREE char *title = title_text(grid, column);

    column->width = strlen(title);
    for (size_t row = 0; row < rows; row++) {
        AUTO_FREE char *text = cell_text(grid, column, row);

        column->width = MAX(column->width, text_width(text));
    }
}

static size_t grid_width(const struct grid *grid)
{
    size_t width = 0;

    vec_each (column, &grid->columns)
        width += (width ? strlen(grid->bar) : 0) + 1 + column->width;
    return width;
}

static void add_columns(struct grid *grid, size_t rows)
{
    const struct table *table = grid->table;
    bool has_means = is_kmem(table) && !column_is_lacking(COLUMN_HIT, table->selection);

    for (size_t i = 0; i < table->columns.count; i++) {
        enum column_id id = table->columns.items[i].id;

        if (!is_in_text(table, table->columns.items[i]))
            continue;
        vec_push(&grid->columns,
                 {.index = i,
                  .id = id,
                  .per_hit = has_means && (id == COLUMN_BYTES || id == COLUMN_REQUESTED),
                  .is_text = rows && id != COLUMN_SIZE && table_cell(table, 0, i).type == CELL_TEXT,
                  .room = SIZE_MAX});
        measure(grid, vec_last(&grid->columns), rows);
    }
}

static struct text_column *find_column(const struct grid *grid, enum column_id id)
{
    vec_each (column, &grid->columns)
        if (column->id == id)
            return column;
    return NULL;
}

/* What the other columns leave of the page. */
static size_t room_for(const struct grid *grid, const struct text_column *column, size_t least)
{
    size_t others = grid_width(grid) - column->width;

    return MAX(others + least, grid->page.width) - others;
}

/* Scripts read perf kmem's rows, so those keep their bars and stay on one line. */
static void fit_to_page(struct grid *grid, size_t rows)
{
    struct text_column *site =
        find_column(grid, COLUMN_CALLSITE) ?: find_column(grid, COLUMN_HOLDER);
    struct text_column *type = find_column(grid, COLUMN_TYPE);

    if (site) {
        site->room = room_for(grid, site, LEAST_CALLSITE_ROOM);
        measure(grid, site, rows);
        return;
    }
    if (type) {
        type->room = room_for(grid, type, LEAST_TYPE_WIDTH);
        measure(grid, type, rows);
        type->width = MIN(type->width, type->room);
    }
    if (grid_width(grid) > grid->page.width)
        grid->bar = "";
}

/* `row` is SIZE_MAX for the titles. */
static void print_row(const struct grid *grid, size_t row)
{
    vec_each (column, &grid->columns) {
        AUTO_FREE char *text =
            row == SIZE_MAX ? title_text(grid, column) : cell_text(grid, column, row);
        bool last = column == vec_last(&grid->columns);

        if (text_width(text) > column->width) {
            fprintf(grid->page.out, " %s\n", text);
            *text = '\0';
        }
        int padding = column->width - text_width(text);

        page_print(&grid->page, INK_FAINT, "%s", column == grid->columns.items ? "" : grid->bar);
        if (*text || !last)
            page_print(&grid->page, row == SIZE_MAX ? INK_BOLD : INK_PLAIN, " %*s%s%*s",
                       column->is_text ? 0 : padding, "", text,
                       column->is_text && !last ? padding : 0, "");
    }
    fputc('\n', grid->page.out);
}

static void print_rule(const struct grid *grid)
{
    size_t width = grid_width(grid);
    AUTO_FREE char *rule = memset(xcalloc(width + 1, 1), '-', width);

    page_print(&grid->page, INK_FAINT, "%s", rule);
    fputc('\n', grid->page.out);
}

static void print_heading(const struct grid *grid)
{
    const struct selection *selection = grid->page.selection;
    enum table_type type = grid->table->type;
    AUTO_SUMMARY struct summary summary = summary_of(selection);
    AUTO_FREE char *subject =
        type == TABLE_TYPE
            ? summary_subject(selection)
            : xasprintf("%s%s memory", selection->profile->is_diff ? "change in " : "",
                        type == TABLE_RESIDENT ? "resident" : memory_kind_names[selection->kind]);
    AUTO_FREE char *heading = xasprintf("%s, by %s:", subject,
                                        type == TABLE_ALLOC      ? "address"
                                        : type == TABLE_RESIDENT ? "part"
                                                                 : table_type_names[type]);

    page_warnings(&grid->page, &summary);
    page_heading(&grid->page, heading);
}

struct page_count {
    uint32_t order;
    const char *migrate_type;
    int64_t hits;
};

/* Not alloc - live, which --older would change. */
static struct amount freed_amount(const struct selection *selection)
{
    struct metrics sum = {0};

    vec_each (sample, &selection->profile->samples)
        if (selection_has_stack(selection, sample->stack))
            metrics_add(&sum, &sample->metrics);
    return (struct amount){sum.alloc.bytes - sum.live.bytes, sum.alloc.count - sum.live.count};
}

static void print_byte_totals(FILE *out, const struct selection *selection)
{
    const struct metrics *total = &selection->totals[selection->kind];

    fprintf(out, "Total bytes requested: %" PRId64 "\n", total->requested);
    fprintf(out, "Total bytes allocated: %" PRId64 "\n", total->alloc.bytes);
    fprintf(out, "Total bytes freed:     %" PRId64 "\n", freed_amount(selection).bytes);
    fprintf(out, "Net total bytes allocated: %" PRId64 "\n", total->live.bytes);
    if (!column_is_lacking(COLUMN_FRAG, selection)) {
        fprintf(out, "Total bytes wasted on internal fragmentation: %" PRId64 "\n",
                total->alloc.bytes - total->requested);
        fprintf(out, "Internal fragmentation: %f%%\n",
                column_cell(COLUMN_FRAG, &(struct table_row){.metrics = *total}).percent);
    }
    fprintf(out, "Cross CPU frees: %" PRId64 "/%" PRId64 "\n", total->pingpong, total->alloc.count);
}

static void print_requests(FILE *out, const char *label, struct amount amount)
{
    fprintf(out, "%-30s: %16" PRId64 "   [ %16" PRId64 " KB ]\n", label, amount.count,
            amount.bytes / 1024);
}

static int compare_migrate_types(const void *left, const void *right)
{
    const struct page_count *a = left, *b = right;

    return strcmp(a->migrate_type, b->migrate_type);
}

static int compare_orders(const void *left, const void *right)
{
    const struct page_count *a = left, *b = right;

    return COMPARE(a->order, b->order) ?: compare_migrate_types(a, b);
}

/* The columns are the migrate types that occur, under the names that the kernel gave. */
static void print_orders(FILE *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_VEC VEC(struct page_count) counts = {0};
    AUTO_VEC VEC(const char *) types = {0};

    vec_each (sample, &profile->samples) {
        const struct profile_stack *stack = &profile->stacks.items[sample->stack];

        if (selection_has_stack(selection, sample->stack) && sample->metrics.alloc.count)
            vec_push(&counts, {stack->order, profile_text(profile, stack->migrate_type),
                               sample->metrics.alloc.count});
    }
    if (!counts.count)
        return;
    vec_sort(&counts, compare_migrate_types);
    fputs("\nOrder", out);
    vec_each (count, &counts) {
        if (types.count && *vec_last(&types) == count->migrate_type)
            continue;
        AUTO_FREE char *name = text_safe(*count->migrate_type ? count->migrate_type : "[unknown]");

        vec_push(&types, count->migrate_type);
        fprintf(out, "  %12s", name);
    }
    fputs("\n-----", out);
    for (size_t i = 0; i < types.count; i++)
        fputs("  ------------", out);
    vec_sort(&counts, compare_orders);
    for (size_t next = 0; next < counts.count;) {
        uint32_t order = counts.items[next].order;

        fprintf(out, "\n%5u", order);
        for (size_t i = 0; i < types.count; i++) {
            int64_t hits = 0;

            while (next < counts.count && counts.items[next].order == order &&
                   counts.items[next].migrate_type == types.items[i])
                hits += counts.items[next++].hits;
            if (hits)
                fprintf(out, "  %12" PRId64, hits);
            else
                fprintf(out, "  %12s", ".");
        }
    }
    fputc('\n', out);
}

/* The lines that perf kmem prints below its tables. */
static void print_kmem_summary(const struct page *page)
{
    const struct selection *selection = page->selection;
    const struct metrics *total = &selection->totals[selection->kind];
    AUTO_FREE char *title =
        xasprintf("SUMMARY (%s allocator)",
                  selection->kind == KIND_SLAB ? "SLAB" : memory_kind_names[selection->kind]);

    fprintf(page->out, "\n%s\n%.*s\n", title, (int)strlen(title), "==============================");
    if (selection->kind != KIND_PAGE) {
        print_byte_totals(page->out, selection);
        return;
    }
    print_requests(page->out, "Total allocation requests", total->alloc);
    print_requests(page->out, "Total alloc+freed requests", freed_amount(selection));
    print_requests(page->out, "Total alloc-only requests", total->live);
    print_orders(page->out, selection);
}

void table_print_text(FILE *out, const struct table *table, size_t rows)
{
    struct grid grid = {page_of(out, table->selection), .table = table, .bar = " |"};

    add_columns(&grid, rows);
    fit_to_page(&grid, rows);
    print_heading(&grid);
    print_row(&grid, SIZE_MAX);
    print_rule(&grid);
    for (size_t row = 0; row < rows; row++)
        print_row(&grid, row);
    if (rows < table->rows.count)
        fprintf(out, " ... and %s more; --line N shows more rows\n",
                format_count(table->rows.count - rows, false).text);
    if (table->note) {
        fputs("\nNote: ", out);
        page_wrap(&grid.page, INK_PLAIN, strlen("Note: "), table->note);
    }
    if (is_kmem(table) && !(table->selection->profile->lacks & (LACKS_ALLOC | LACKS_LIVE)))
        print_kmem_summary(&grid.page);
    if (table->type == TABLE_RESIDENT)
        print_region_lists(&grid.page);
    vec_deinit(&grid.columns);
}
