/* The views for a browser. They keep the contract of views/views.h. */
#pragma once

#include <stdio.h>

#include "views/model/view_options.h"

/* A flame graph of one metric and kind. */
int view_svg(FILE *out, FILE *warnings, const struct profile *profile,
             const struct view_options *options, struct error *err);

/* A report in one file, with every metric and kind. The options' own are the ones shown first. */
int view_html(FILE *out, FILE *warnings, const struct profile *profile,
              const struct view_options *options, struct error *err);
