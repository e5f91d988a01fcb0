/* Tables as data. */
#pragma once

#include "views/model/selection.h"

struct table_cell {
    enum {
        CELL_NULL,
        CELL_TEXT, /* has been through text_safe() */
        CELL_NUMBER,
        CELL_PERCENT,
        CELL_ADDRESS,
    } type;
    union {
        const char *text;
        int64_t number;
        double percent;
        uint64_t address;
    };
};

struct table;

/* All the rows, in the order of options->sort. The selection must outlive the table. */
struct table *table_create(const struct selection *selection, enum table_type type,
                           struct error *err);
void table_destroy(struct table *table);
void table_destroy_pointer(struct table **table);
#define AUTO_TABLE CLEANUP(table_destroy_pointer)

size_t table_row_count(const struct table *table);
size_t table_column_count(const struct table *table);

/* The column's name in csv and json, and its heading for people. */
const char *table_column_key(const struct table *table, size_t column);
const char *table_column_title(const struct table *table, size_t column);

struct table_cell table_cell(const struct table *table, size_t row, size_t column);

/* The sort keys that a table takes, for completion: NULL past the last one. */
const char *table_sort_key(enum table_type type, size_t index);

/* Checks "KEY,KEY" without a profile. */
int table_check_sort(enum table_type type, const char *sort, struct error *err);
