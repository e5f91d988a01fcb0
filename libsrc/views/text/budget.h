/* `assert`: a budget holds only if the profile proves it. */
#pragma once

#include <stdio.h>

#include "views/model/view_options.h"

enum comparison {
    COMPARE_LESS,
    COMPARE_AT_MOST,
    COMPARE_EQUAL,
    COMPARE_AT_LEAST,
    COMPARE_MORE,
    COMPARISON_COUNT
};

extern const char *const comparison_names[COMPARISON_COUNT];

/* What a budget can be about: each metric, and then the resident peak. */
enum {
    BUDGET_RESIDENT_PEAK = METRIC_COUNT
};
extern const char *const budget_subject_names[METRIC_COUNT + 1];

struct budget {
    uint32_t subject;
    enum comparison comparison;
    int64_t limit;
};

/* Gives the options the budget's metric. Fails if they filter the resident peak. */
int budget_set_options(const struct budget *budget, struct view_options *options,
                       struct error *err);

/*
 * Returns 1 if the profile proves the budget, and 0 if it does not; `finding` then says what is
 * known, and is the caller's to free. Fails if the profile does not have the subject.
 */
int budget_check(const struct budget *budget, const struct profile *profile,
                 const struct view_options *options, FILE *warnings, char **finding,
                 struct error *err);
