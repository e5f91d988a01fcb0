/* The text views that show a scan's own records, and no stacks. */
#pragma once

#include "views/text/page.h"

/* `report --view holders` and `--view overview`. */
int report_scan(FILE *out, const struct profile *profile, const struct view_options *options,
                struct error *err);

/* Below `table resident`: the arenas, and the largest files. */
void print_region_lists(const struct page *page);
