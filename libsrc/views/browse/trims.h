/* The --from and --skip that the user has given so far, by option or by key. */
#pragma once

#include "views/browse/lazy_tree.h"

struct trim_rule {
    enum function_mark mark;
    char *text;
    bool is_name; /* else it is a regular expression */
    /* Matching takes longer than building a tree, so the result is kept. */
    const struct kind_catalog *matched; /* NULL if it is out of date */
    bool *matches;                      /* for each of that catalog's functions */
};

struct trims {
    VEC(struct trim_rule) list; /* of several for --from, the latest counts */
    VEC(uint8_t) marks;
};

/* The options must have passed view_options_check(). */
void trims_init(struct trims *trims, const struct view_options *options);
void trims_deinit(struct trims *trims);

/* An expression must have passed expressions_check(). */
void trims_add(struct trims *trims, enum function_mark mark, const char *text, bool is_name);

/* Takes back the latest. False if there is none. */
bool trims_undo(struct trims *trims);

/* The rule for --from that counts, or NULL. */
const struct trim_rule *trims_root(const struct trims *trims);

/* Before a catalog that trims_marks() was given is destroyed. */
void trims_forget_catalog(struct trims *trims);

/* For a tree_shape. They hold until the next call. */
const uint8_t *trims_marks(struct trims *trims, const struct kind_catalog *catalog);
