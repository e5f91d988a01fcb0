#include "profile/file/native.h"

#include <inttypes.h>
#include <sys/param.h>

#include "pprof.pb-c.h"
#include "profile/file/schema.h"

enum {
    ROWS_PER_RECORD = 8192
};

int format_check_version(uint64_t version, struct error *err)
{
    if (version <= FORMAT_VERSION)
        return 0;
    return fail(err,
                "it has format version %" PRIu64 ", and this memscope reads up to %d; "
                "use a newer memscope",
                version, FORMAT_VERSION);
}

static void write_rows(struct record_writer *writer, enum stored_table table, const char *items,
                       size_t count)
{
    const struct stored_layout *layout = &stored_layouts[table];
    AUTO_FREE int64_t *steps =
        xreallocarray(NULL, count * layout->column_count + 1, sizeof(*steps));
    Pprof__Column columns[layout->column_count], *pointers[layout->column_count];
    Pprof__Rows rows = PPROF__ROWS__INIT;

    for (size_t i = 0; i < layout->column_count; i++) {
        uint64_t before = 0;

        pointers[i] = &columns[i];
        pprof__column__init(&columns[i]);
        columns[i].steps = steps + i * count;
        columns[i].n_steps = count;
        columns[i].lack = layout->columns[i].lack;
        for (size_t row = 0; row < count; row++) {
            uint64_t value = stored_get(items + row * layout->row_size, &layout->columns[i]);

            columns[i].steps[row] = value - before;
            before = value;
        }
    }
    rows.table = table;
    rows.columns = pointers;
    rows.n_columns = layout->column_count;
    record_write_message(writer, FIELD_ROWS, &rows.base);
}

int native_write(struct record_writer *writer, const struct profile *profile, struct error *err)
{
    Pprof__Header header = PPROF__HEADER__INIT;
    uint64_t row_counts[STORED_COUNT];

    for (enum stored_table table = 0; table < STORED_COUNT; table++)
        row_counts[table] = stored_rows(profile, table).count;
    if (stored_check_memory(row_counts, err) < 0 || stored_check(profile, err) < 0)
        return -1;
    header.version = FORMAT_VERSION;
    header.text_count = pool_count(&profile->strings);
    header.row_counts = row_counts;
    header.n_row_counts = STORED_COUNT;
    record_write_message(writer, FIELD_HEADER, &header.base);

    for (text_id id = 0; id < header.text_count; id++)
        record_write_text(writer, FIELD_TEXT, profile_text(profile, id));
    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        struct stored_rows rows = stored_rows(profile, table);

        /* An empty table is written too, since its columns tell which metrics there are. */
        if (!rows.count)
            write_rows(writer, table, NULL, 0);
        for (size_t row = 0; row < rows.count; row += ROWS_PER_RECORD)
            write_rows(writer, table, rows.items + row * stored_layouts[table].row_size,
                       MIN(rows.count - row, (size_t)ROWS_PER_RECORD));
    }
    return 0;
}

/* What the header promised, and how much of it has come. */
struct reading {
    struct profile *profile;
    uint64_t text_count, texts_read;
    uint64_t row_counts[STORED_COUNT], rows_read[STORED_COUNT];
    uint32_t supplied; /* the lack bits of the columns that have come */
};

static int read_header(struct reading *reading, const struct record *record, struct error *err)
{
    AUTO_MESSAGE Pprof__Header *header = record_unpack(record, &pprof__header__descriptor);

    if (header && format_check_version(header->version, err) < 0)
        return -1;
    if (!header || !header->version || !header->n_row_counts || header->row_counts[0] != 1)
        return fail_damaged(err, "a bad header");
    reading->text_count = header->text_count;
    for (size_t table = 0; table < STORED_COUNT && table < header->n_row_counts; table++)
        reading->row_counts[table] = header->row_counts[table];
    if (stored_check_memory(reading->row_counts, err) < 0)
        return -1;
    for (enum stored_table table = 0; table < STORED_COUNT; table++)
        stored_allocate(reading->profile, table, reading->row_counts[table]);
    return 0;
}

static int read_text(struct reading *reading, const struct record *record, struct error *err)
{
    if (!record->bytes || memchr(record->bytes, '\0', record->size) ||
        pool_add(&reading->profile->strings, record->bytes, record->size, NULL) !=
            reading->texts_read++)
        return fail_damaged(err, "a bad text");
    return 0;
}

/* The file's version of a column: the one at the same position among those with its lack. */
static const Pprof__Column *find_column(const Pprof__Rows *rows, const struct stored_layout *layout,
                                        size_t index)
{
    uint32_t lack = layout->columns[index].lack;
    size_t position = 0;

    for (size_t i = 0; i < index; i++)
        position += layout->columns[i].lack == lack;
    for (size_t i = 0; i < rows->n_columns; i++)
        if (rows->columns[i]->lack == lack && position-- == 0)
            return rows->columns[i];
    return NULL;
}

/* Tables and columns that a later version added are skipped; those an earlier one lacks are 0. */
static int read_rows(struct reading *reading, const struct record *record, struct error *err)
{
    AUTO_MESSAGE Pprof__Rows *rows = record_unpack(record, &pprof__rows__descriptor);

    if (!rows || !rows->n_columns)
        return fail_damaged(err, "a bad table");
    if (rows->table >= STORED_COUNT)
        return 0;
    const struct stored_layout *layout = &stored_layouts[rows->table];
    size_t first = reading->rows_read[rows->table], count = rows->columns[0]->n_steps;
    char *items = stored_rows(reading->profile, rows->table).items;

    if (count > reading->row_counts[rows->table] - first)
        return fail_damaged(err, "a table is too long");
    for (size_t i = 0; i < layout->column_count; i++) {
        const Pprof__Column *column = find_column(rows, layout, i);
        uint64_t value = 0;

        if (!column)
            continue;
        if (column->n_steps != count)
            return fail_damaged(err, "a table is ragged");
        reading->supplied |= column->lack;
        for (size_t row = 0; row < count; row++) {
            value += column->steps[row];
            stored_set(items + (first + row) * layout->row_size, &layout->columns[i], value);
        }
    }
    reading->rows_read[rows->table] += count;
    return 0;
}

int native_read(struct profile *profile, struct record_reader *reader, const struct record *header,
                struct error *err)
{
    struct reading reading = {.profile = profile};
    struct record record;
    int more;

    if (read_header(&reading, header, err) < 0)
        return -1;
    /* The checksum is at the very end, so pprof's part is read too. */
    while ((more = record_read(reader, &record, err)) > 0) {
        if (record.field == FIELD_HEADER)
            return fail(err, "it holds several profiles end to end; merge them with "
                             "`go tool pprof -proto`");
        if ((record.field == FIELD_TEXT && read_text(&reading, &record, err) < 0) ||
            (record.field == FIELD_ROWS && read_rows(&reading, &record, err) < 0))
            return -1;
    }
    if (more == 0 &&
        (reading.texts_read != reading.text_count ||
         memcmp(reading.rows_read, reading.row_counts, sizeof(reading.rows_read)) != 0))
        return fail(err, "the file is cut short; copy it again");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        profile->lacks |= metric_table[metric].lack & LACKS_LATER_METRICS & ~reading.supplied;
    return more;
}
