/*
 * A profile laid out for browsing. Making it takes as long as a report. After that, any change of
 * metric, direction or hidden frames is one pass through plain arrays.
 */
#pragma once

#include "views/model/names.h"
#include "views/model/stack_set.h"
#include "views/text/summary.h"

/* What a row of the tree stands for. Its text has been through text_safe(). */
struct catalog_function {
    const char *name, *module;
    size_t name_length; /* without the line that --lines adds */
    uint64_t key;       /* a hash of the name, by which it is found again in a later snapshot */
    bool is_code;       /* and not [truncated] or the like */
    bool is_own;
};

/* The first functions of every catalog. No frame has them. */
enum {
    FUNCTION_SELF, /* where a stack ends */
    FUNCTION_SYSTEM,
    FUNCTION_SKIPPED,
};

/* A function at one of its lines. */
struct catalog_frame {
    uint32_t function;
    bool is_own;
    const char *place; /* file:line, a nameless function's call, or "" */
};

/* The blocks of one stack that have one size and type. */
struct catalog_piece {
    uint32_t size; /* in `sizes` */
    uint32_t type; /* in `types` */
};

/* The stacks of one kind of memory. */
struct kind_catalog {
    VEC(struct catalog_function) functions;
    VEC(struct catalog_frame) frames;
    uint32_t stack_count;
    /* Stack i is calls[first_call[i]] up to calls[first_call[i + 1]]: frames, outermost first. */
    uint32_t *calls, *first_call;
    uint32_t *first_piece; /* likewise */
    struct catalog_piece *pieces;
    int64_t *values[METRIC_COUNT]; /* for each piece; NULL if the metric cannot be shown */
    struct pool sizes;             /* of struct size_range */
    struct pool types, names;

    struct view_options options;
    struct selection *selection;
    struct summary summary;
};

struct catalog {
    const struct profile *profile;
    struct kind_catalog *kinds[KIND_COUNT]; /* NULL for those that were not traced */
};

/*
 * Applies the filters, but not --from, --skip and --own, which the user can switch. The profile and
 * the options' texts must outlive it.
 */
struct catalog *catalog_create(const struct profile *profile, const struct view_options *options,
                               struct error *err);
void catalog_destroy(struct catalog *catalog);

const struct summary *catalog_summary(struct kind_catalog *catalog, enum metric metric);

/* The columns of a metric's pair. Either may be NULL. */
struct amount_columns {
    const int64_t *bytes, *counts;
};

struct amount_columns catalog_columns(const struct kind_catalog *catalog, enum metric metric);

static inline struct amount piece_amount(struct amount_columns columns, uint32_t piece)
{
    return (struct amount){columns.bytes ? columns.bytes[piece] : 0,
                           columns.counts ? columns.counts[piece] : 0};
}

static inline int64_t amount_value(struct amount amount, enum metric metric)
{
    return metric_is_bytes(metric) ? amount.bytes : amount.count;
}
