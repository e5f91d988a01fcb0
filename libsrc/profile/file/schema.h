/* A profile seen as tables of numbers, which is how our own part of a file holds it. */
#pragma once

#include "base/error.h"
#include "profile/metric.h"

/*
 * Files number the tables and their columns by position: add new ones at the end. The columns of
 * later metrics are numbered apart, so they move no others.
 */
enum stored_table {
    STORED_HEAD, /* one row: struct profile itself */
    STORED_MODULES,
    STORED_FRAMES,
    STORED_LOCATIONS,
    STORED_STACK_LOCATIONS,
    STORED_STACKS,
    STORED_SAMPLES,
    STORED_BLOCKS,
    STORED_POINTERS,
    STORED_PROCESSES,
    STORED_THREADS,
    STORED_TYPES,
    STORED_MEMBERS,
    STORED_LOSSES,
    STORED_TIMELINE,
    STORED_MARKS,
    STORED_SCANS,
    STORED_REGIONS,
    STORED_HOLDERS,
    STORED_MOMENTS,
    STORED_HISTORY,
    STORED_LEAK_LINKS,
    STORED_COUNT
};

enum column_rule {
    HOLDS_ANY,
    HOLDS_AMOUNT, /* which views add up */
    HOLDS_TEXT,
    HOLDS_BELOW,    /* less than `of` */
    HOLDS_ROW,      /* of the table `of` */
    HOLDS_ROW_OR_0, /* 1 + a row of that table, or 0 */
    HOLDS_SPAN,     /* how many rows of that table, from the one that the column before names */
};

struct stored_column {
    const char *name;
    size_t offset, size;
    enum column_rule rule;
    unsigned of;
    uint32_t lack; /* what a file without this column lacks; 0 if zeros will do */
};

struct stored_layout {
    const char *name;
    size_t vec_offset, row_size;
    const struct stored_column *columns;
    size_t column_count;
};

extern const struct stored_layout stored_layouts[STORED_COUNT];

struct stored_rows {
    char *items;
    size_t count, capacity;
};

struct stored_rows stored_rows(const struct profile *profile, enum stored_table table);

/* Gives an empty table `count` rows of zeros. The head has its one row already. */
void stored_allocate(struct profile *profile, enum stored_table table, size_t count);

/* Adds a row of zeros to a table other than the head. */
char *stored_append(struct profile *profile, enum stored_table table);

/* Values are unsigned, and as wide as their field. */
uint64_t stored_get(const char *row, const struct stored_column *column);
void stored_set(char *row, const struct stored_column *column, uint64_t value);

/* Fails if a view could be led out of bounds, or to an overflow. The message is a short phrase. */
int stored_check(const struct profile *profile, struct error *err);

/* The part of that which adding profiles up can break. */
int stored_check_sums(const struct profile *profile, struct error *err);

/* Fails if tables of so many rows would take too much memory. */
int stored_check_memory(const uint64_t *row_counts, struct error *err);

/* The limits that are quick to check after each record that is added to a profile. */
int stored_check_growth(const struct profile *profile, struct error *err);
