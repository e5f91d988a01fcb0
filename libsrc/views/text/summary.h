/* What every view says about its numbers. All text here has been through text_safe(). */
#pragma once

#include <stdio.h>

#include "views/model/selection.h"

struct summary_line {
    const char *label; /* "Peak" */
    char *text;        /* "8,000,000 B (7.6 MiB) in 2 blocks, at 1.2 ms" */
};

struct summary {
    VEC(struct summary_line) lines;
    VEC(char *) warnings; /* losses with their remedies, and sampling with the error to expect */
    bool exact;
    /* With --sample-bytes: the metric's total is within this of the truth, 19 times in 20. */
    int64_t margin;
};

struct summary summary_of(const struct selection *selection);
void summary_deinit(struct summary *summary);
#define AUTO_SUMMARY CLEANUP(summary_deinit)

/* The warnings alone, one line each, for standard error. */
void summary_warn(FILE *out, const struct selection *selection);

/* "blocks of 64 B or more" under -z or -Z, and otherwise NULL. The caller frees it. */
char *summary_sizes(const struct profile *profile);

/* "live heap bytes", "slab blocks at the peak": for titles. The caller frees it. */
char *summary_subject(const struct selection *selection);
