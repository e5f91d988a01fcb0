/*
 * One entry point for each view. A view writes nothing if it fails, and leaves write errors for the
 * caller to find on the stream. Text for people states losses and sampling itself; for the other
 * formats they are written to `warnings`, as whole lines.
 */
#pragma once

#include <stdio.h>

#include "views/model/view_options.h"

int view_report(FILE *out, const struct profile *profile, const struct view_options *options,
                struct error *err);

int view_folded(FILE *out, FILE *warnings, const struct profile *profile,
                const struct view_options *options, struct error *err);

int view_json(FILE *out, FILE *warnings, const struct profile *profile,
              const struct view_options *options, struct error *err);

/* TABLE_ALLOC needs the profile's pointers, or else its blocks. */
int view_table(FILE *out, FILE *warnings, const struct profile *profile, enum table_type type,
               const struct view_options *options, struct error *err);

/* The members and holes of the type that a user calls `name`. */
int view_layout(FILE *out, const struct profile *profile, const char *name,
                const struct view_options *options, struct error *err);
