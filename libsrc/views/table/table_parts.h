/* What the files that build and print tables share. */
#pragma once

#include "views/table/table.h"
#include "views/text/page.h"

/* What a row is about. Texts and subjects are interned, so equal ones have equal addresses. */
struct table_subject {
    const char *name; /* a call site, a size, a type, a lifetime, a thread's or a process's name */
    const char *wrapper, *gfp, *migrate_type;
    int64_t low, high; /* a range of sizes or of lifetimes; a type's own size and its stride */
    int64_t pid, tid, order;
};

struct table_row {
    const struct table_subject *subject;
    uint64_t address;
    const char *evidence;
    struct metrics metrics;
    struct amount objects; /* of a type, by the chosen metric; or what a part or a holder has */
    int64_t swapped;
};

enum column_id {
    COLUMN_END,
    COLUMN_CALLSITE,
    COLUMN_PTR,
    COLUMN_PAGE,
    COLUMN_REQUESTED,
    COLUMN_PINGPONG,
    COLUMN_FRAG,
    COLUMN_ORDER,
    COLUMN_MIGTYPE,
    COLUMN_GFP,
    COLUMN_SIZE,
    COLUMN_MIN_SIZE,
    COLUMN_MAX_SIZE,
    COLUMN_TYPE,
    COLUMN_SIZEOF,
    COLUMN_OBJECTS,
    COLUMN_OBJECT_BYTES,
    COLUMN_OVERHEAD,
    COLUMN_EVIDENCE,
    COLUMN_WRAPPER,
    COLUMN_LIFETIME,
    COLUMN_MIN_NS,
    COLUMN_MAX_NS,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_NAME,
    COLUMN_PART,
    COLUMN_SWAPPED,
    COLUMN_HOLDER,
    COLUMN_BLOCKS,
    COLUMN_METRICS, /* the first of one for each metric */
    COLUMN_BYTES = COLUMN_METRICS + METRIC_ALLOC,
    COLUMN_HIT = COLUMN_METRICS + METRIC_ALLOC_COUNT,
    COLUMN_COUNT = COLUMN_METRICS + METRIC_COUNT
};

/* Where a table has a column. It can be sorted by any of them. */
enum column_use {
    IN_ALL,
    IN_DATA,        /* csv and json; text too if it is the chosen metric */
    IN_PAGE_TABLES, /* only with --kind page */
    IN_BYTE_TABLES, /* as IN_ALL, but not in the text of --kind page */
    IN_SORTING,
};

struct column {
    enum column_id id;
    enum column_use use;
};

struct table {
    const struct selection *selection;
    enum table_type type;
    VEC(struct column) columns;
    VEC(struct table_row) rows;
    bool is_sort_key[COLUMN_COUNT];
    char *note; /* what the rows do not cover, or NULL */
    struct pool interned;
};

static inline bool table_is_of_scan(const struct table *table)
{
    return table->type == TABLE_RESIDENT || table->type == TABLE_HOLDER;
}

/* table_columns.c */

struct columns {
    struct column items[COLUMN_COUNT];
    size_t count;
};

struct columns columns_of(enum table_type type);
const char *column_key(enum column_id id);
const char *column_title(enum column_id id);
bool column_is_lacking(enum column_id id, const struct selection *selection);
struct table_cell column_cell(enum column_id id, const struct table_row *row);

/* Amounts come largest first, and all else in rising order. */
int column_compare(enum column_id id, const struct table_row *a, const struct table_row *b);

/* table_rows.c: adds the rows, in any order. Equal ones are merged afterwards. */
int table_add_rows(struct table *table, struct error *err);

/* Escapes and interns. */
const char *table_text(struct table *table, const char *text);

/* table_scan.c */
int table_add_parts(struct table *table, struct error *err);
int table_add_holders(struct table *table, struct error *err);

/* table_text.c */
void table_print_text(FILE *out, const struct table *table, size_t rows);
