/* Every column of every table. The keys are a promise to scripts. */
#include "views/table/table_parts.h"

#include <stddef.h>

enum source {
    FROM_AMOUNT, /* a number in the row */
    FROM_NUMBER, /* a number in its subject */
    FROM_TEXT,   /* a text in its subject */
    FROM_FORMULA,
};

#define AMOUNT(field) FROM_AMOUNT, offsetof(struct table_row, field)
#define NUMBER(field) FROM_NUMBER, offsetof(struct table_subject, field)
#define TEXT(field) FROM_TEXT, offsetof(struct table_subject, field)
#define FORMULA FROM_FORMULA, 0

#define OF_METRIC(id, name, field, lack, unit, sample_type, key, title, ...)                       \
    [COLUMN_METRICS + METRIC_##id] = {key, title, AMOUNT(metrics.field), 0},

static const struct {
    const char *key, *title;
    enum source source;
    uint32_t offset;
    uint32_t unknown_if; /* enum profile_lack */
} columns[COLUMN_COUNT] = {
    [COLUMN_CALLSITE] = {"callsite", "Callsite", TEXT(name), 0},
    [COLUMN_PTR] = {"ptr", "Alloc Ptr", FORMULA, 0},
    [COLUMN_PAGE] = {"page", "PFN", FORMULA, 0},
    [COLUMN_REQUESTED] = {"requested", "Total_req", AMOUNT(metrics.requested), LACKS_ALLOC},
    [COLUMN_PINGPONG] = {"pingpong", "Ping-pong", AMOUNT(metrics.pingpong), 0},
    [COLUMN_FRAG] = {"frag", "Frag", FORMULA, LACKS_ALLOC},
    [COLUMN_ORDER] = {"order", "Order", NUMBER(order), 0},
    [COLUMN_MIGTYPE] = {"migtype", "Mig.type", TEXT(migrate_type), 0},
    [COLUMN_GFP] = {"gfp", "GFP flags", TEXT(gfp), 0},
    [COLUMN_SIZE] = {"size", "Size", TEXT(name), 0},
    [COLUMN_MIN_SIZE] = {"min_size", "From", NUMBER(low), 0},
    [COLUMN_MAX_SIZE] = {"max_size", "To", NUMBER(high), 0},
    [COLUMN_TYPE] = {"type", "Type", TEXT(name), 0},
    [COLUMN_SIZEOF] = {"sizeof", "Sizeof", FORMULA, 0},
    [COLUMN_OBJECTS] = {"objects", "Objects", AMOUNT(objects.count), LACKS_COUNTS},
    [COLUMN_OBJECT_BYTES] = {"bytes", "Bytes", AMOUNT(objects.bytes), 0},
    [COLUMN_OVERHEAD] = {"overhead", "Overhead", FORMULA, 0},
    [COLUMN_EVIDENCE] = {"evidence", "Evidence", FORMULA, 0},
    [COLUMN_WRAPPER] = {"wrapper", "Wrapper", TEXT(wrapper), 0},
    [COLUMN_LIFETIME] = {"lifetime", "Lifetime", TEXT(name), 0},
    [COLUMN_MIN_NS] = {"min_ns", "From (ns)", FORMULA, 0},
    [COLUMN_MAX_NS] = {"max_ns", "Under (ns)", FORMULA, 0},
    [COLUMN_PID] = {"pid", "PID", NUMBER(pid), 0},
    [COLUMN_TID] = {"tid", "TID", NUMBER(tid), 0},
    [COLUMN_NAME] = {"name", "Name", TEXT(name), 0},
    [COLUMN_PART] = {"part", "Part", TEXT(name), 0},
    [COLUMN_SWAPPED] = {"swapped", "Swapped", AMOUNT(swapped), 0},
    [COLUMN_HOLDER] = {"holder", "Holder", TEXT(name), 0},
    [COLUMN_BLOCKS] = {"blocks", "Blocks", AMOUNT(objects.count), 0},
    METRIC_TABLE(OF_METRIC)};

/* clang-format off */
#define METRIC(id, use) {COLUMN_METRICS + METRIC_##id, use}

#define KMEM_COLUMNS                                                                               \
    {COLUMN_BYTES, IN_ALL}, {COLUMN_REQUESTED, IN_BYTE_TABLES}, {COLUMN_HIT, IN_ALL},              \
    METRIC(LIVE, IN_ALL), {COLUMN_PINGPONG, IN_BYTE_TABLES}, {COLUMN_FRAG, IN_BYTE_TABLES},        \
    {COLUMN_ORDER, IN_PAGE_TABLES}, {COLUMN_MIGTYPE, IN_PAGE_TABLES},                              \
    {COLUMN_GFP, IN_PAGE_TABLES}, {COLUMN_PAGE, IN_SORTING}, METRIC(LIVE_COUNT, IN_DATA)

#define TOTAL_COLUMNS                                                                              \
    {COLUMN_HIT, IN_ALL}, {COLUMN_BYTES, IN_ALL}, METRIC(LIVE_COUNT, IN_DATA), METRIC(LIVE, IN_ALL)

static const struct column tables[TABLE_TYPE_COUNT][20] = {
    [TABLE_CALLER] = {{COLUMN_CALLSITE, IN_ALL}, KMEM_COLUMNS, {COLUMN_PTR, IN_SORTING}},
    [TABLE_ALLOC] = {{COLUMN_PTR, IN_ALL}, KMEM_COLUMNS, {COLUMN_CALLSITE, IN_ALL},
                     {COLUMN_PID, IN_DATA}},
    [TABLE_SIZE] = {{COLUMN_SIZE, IN_ALL}, {COLUMN_MIN_SIZE, IN_DATA}, {COLUMN_MAX_SIZE, IN_DATA},
                    TOTAL_COLUMNS, METRIC(PEAK_COUNT, IN_DATA), METRIC(PEAK, IN_ALL)},
    [TABLE_TYPE] = {{COLUMN_TYPE, IN_ALL}, {COLUMN_SIZEOF, IN_ALL}, {COLUMN_OBJECTS, IN_ALL},
                    {COLUMN_OBJECT_BYTES, IN_ALL}, {COLUMN_OVERHEAD, IN_ALL},
                    {COLUMN_EVIDENCE, IN_ALL}, {COLUMN_WRAPPER, IN_DATA}},
    [TABLE_LIFETIME] = {{COLUMN_LIFETIME, IN_ALL}, {COLUMN_MIN_NS, IN_DATA},
                        {COLUMN_MAX_NS, IN_DATA}, {COLUMN_HIT, IN_ALL}, {COLUMN_BYTES, IN_ALL}},
    [TABLE_THREAD] = {{COLUMN_PID, IN_DATA}, {COLUMN_TID, IN_ALL}, {COLUMN_NAME, IN_ALL},
                      TOTAL_COLUMNS},
    [TABLE_PROCESS] = {{COLUMN_PID, IN_ALL}, {COLUMN_NAME, IN_ALL}, TOTAL_COLUMNS,
                       METRIC(PEAK_COUNT, IN_DATA), METRIC(PEAK, IN_ALL)},
    [TABLE_RESIDENT] = {{COLUMN_PART, IN_ALL}, {COLUMN_OBJECT_BYTES, IN_ALL},
                        {COLUMN_SWAPPED, IN_ALL}},
    [TABLE_HOLDER] = {{COLUMN_HOLDER, IN_ALL}, {COLUMN_OBJECT_BYTES, IN_ALL},
                      {COLUMN_BLOCKS, IN_ALL}},
};
/* clang-format on */

/* Tables of totals end with every metric that the list above does not place. */
struct columns columns_of(enum table_type type)
{
    bool of_samples = type == TABLE_CALLER || type == TABLE_SIZE || type == TABLE_PROCESS;
    bool placed[COLUMN_COUNT] = {0};
    struct columns list = {0};

    for (const struct column *column = tables[type]; column->id != COLUMN_END; column++) {
        list.items[list.count++] = *column;
        placed[column->id] = true;
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!placed[COLUMN_METRICS + metric] &&
            (of_samples || (type == TABLE_THREAD && metric_table[metric].by_thread)))
            list.items[list.count++] = (struct column){COLUMN_METRICS + metric, IN_DATA};
    return list;
}

const char *column_key(enum column_id id)
{
    return columns[id].key;
}

const char *column_title(enum column_id id)
{
    return columns[id].title;
}

bool column_is_lacking(enum column_id id, const struct selection *selection)
{
    const struct profile *profile = selection->profile;

    /* Only the kernel's allocators say how much they really gave. */
    if (id == COLUMN_FRAG && selection->kind <= KIND_MMAP)
        return true;
    return id >= COLUMN_METRICS ? !profile_has_metric(profile, id - COLUMN_METRICS)
                                : columns[id].unknown_if & profile->lacks;
}

static struct table_cell number_if(bool known, int64_t number)
{
    return (struct table_cell){known ? CELL_NUMBER : CELL_NULL, .number = known ? number : 0};
}

/* An endless bound is not shown, but keeps its number so that it sorts last. */
static struct table_cell bound_cell(int64_t ns)
{
    return (struct table_cell){ns == INT64_MAX ? CELL_NULL : CELL_NUMBER, .number = ns};
}

static struct table_cell text_cell(const char *text)
{
    return (struct table_cell){CELL_TEXT, .text = text ? text : ""};
}

static double fragmentation(const struct metrics *metrics)
{
    double wasted = (double)(metrics->alloc.bytes - metrics->requested);

    return metrics->alloc.bytes && wasted != 0 ? 100 * wasted / (double)metrics->alloc.bytes : 0;
}

static struct table_cell formula_cell(enum column_id id, const struct table_row *row)
{
    const struct table_subject *subject = row->subject;

    switch (id) {
    case COLUMN_FRAG:
        return (struct table_cell){CELL_PERCENT, .percent = fragmentation(&row->metrics)};
    case COLUMN_SIZEOF:
        return number_if(subject->high, subject->high);
    case COLUMN_OVERHEAD:
        return number_if(subject->high,
                         row->objects.bytes - (__int128)row->objects.count * subject->low);
    case COLUMN_EVIDENCE:
        return text_cell(row->evidence);
    case COLUMN_MIN_NS:
        return bound_cell(subject->low);
    case COLUMN_MAX_NS:
        return bound_cell(subject->high);
    default:
        return (struct table_cell){CELL_ADDRESS, .address = row->address};
    }
}

struct table_cell column_cell(enum column_id id, const struct table_row *row)
{
    if (columns[id].source == FROM_FORMULA)
        return formula_cell(id, row);
    const void *record = columns[id].source == FROM_AMOUNT ? (const void *)row : row->subject;
    const void *field = (const char *)record + columns[id].offset;

    return columns[id].source == FROM_TEXT ? text_cell(*(const char *const *)field)
                                           : number_if(true, *(const int64_t *)field);
}

int column_compare(enum column_id id, const struct table_row *a, const struct table_row *b)
{
    if (id == COLUMN_SIZE || id == COLUMN_LIFETIME)
        return COMPARE(a->subject->low, b->subject->low);
    struct table_cell left = column_cell(id, a), right = column_cell(id, b);

    switch (left.type) {
    case CELL_TEXT:
        return left.text == right.text ? 0 : strcmp(left.text, right.text);
    case CELL_PERCENT:
        return COMPARE(right.percent, left.percent);
    case CELL_ADDRESS:
        return COMPARE(left.address, right.address);
    default:
        return columns[id].source == FROM_AMOUNT || id == COLUMN_SIZEOF || id == COLUMN_OVERHEAD
                   ? COMPARE(right.number, left.number)
                   : COMPARE(left.number, right.number);
    }
}
