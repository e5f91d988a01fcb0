/* `table`, and its two formats for programs. */
#include "views/views.h"

#include <inttypes.h>
#include <sys/param.h>

#include "views/table/table_parts.h"
#include "views/text/escape.h"

enum {
    USUAL_TEXT_ROWS = 30
};

/* An apostrophe keeps a spreadsheet from taking a name for a formula. */
static void print_csv_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    bool formula = first && strchr("=+-@", first), quoted = formula || strpbrk(text, ",;\"");

    fputs(formula ? "\"'" : quoted ? "\"" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

static void print_cell(FILE *out, struct table_cell cell, bool json)
{
    switch (cell.type) {
    case CELL_NULL:
        fputs(json ? "null" : "", out);
        break;
    case CELL_TEXT:
        (json ? json_print_text : print_csv_text)(out, cell.text);
        break;
    case CELL_NUMBER:
        fprintf(out, "%" PRId64, cell.number);
        break;
    case CELL_PERCENT:
        fprintf(out, "%.3f", cell.percent);
        break;
    case CELL_ADDRESS: /* as text, since many readers of JSON round large numbers */
        fprintf(out, json ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64, cell.address);
    }
}

static void print_csv(FILE *out, const struct table *table, size_t rows)
{
    size_t columns = table_column_count(table);

    for (size_t column = 0; column < columns; column++)
        fprintf(out, "%s%c", table_column_key(table, column), column + 1 < columns ? ',' : '\n');
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            print_cell(out, table_cell(table, row, column), false);
            fputc(column + 1 < columns ? ',' : '\n', out);
        }
    }
}

static void print_json(FILE *out, const struct table *table, size_t rows)
{
    fputc('[', out);
    for (size_t row = 0; row < rows; row++) {
        fputs(row ? ",\n  {" : "\n  {", out);
        for (size_t column = 0; column < table_column_count(table); column++) {
            fprintf(out, "%s\"%s\": ", column ? ", " : "", table_column_key(table, column));
            print_cell(out, table_cell(table, row, column), true);
        }
        fputc('}', out);
    }
    fputs(rows ? "\n]\n" : "]\n", out);
}

int view_table(FILE *out, FILE *warnings, const struct profile *profile, enum table_type type,
               const struct view_options *options, struct error *err)
{
    AUTO_SELECTION struct selection *selection = selection_create(profile, options, err);
    AUTO_TABLE struct table *table = selection ? table_create(selection, type, err) : NULL;

    if (!table)
        return -1;
    size_t rows = table_row_count(table);

    if (options->line > 0)
        rows = MIN(rows, (uint64_t)options->line);
    if (options->format == FORMAT_TEXT) {
        table_print_text(out, table, options->line ? rows : MIN(rows, USUAL_TEXT_ROWS));
        return 0;
    }
    (options->format == FORMAT_CSV ? print_csv : print_json)(out, table, rows);
    summary_warn(warnings, selection);
    if (table->note)
        fprintf(warnings, "memscope: note: %s\n", table->note);
    return 0;
}
