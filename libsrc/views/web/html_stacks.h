/* The stacks of the HTML report, folded until they fit. assets/stacks.js reads them. */
#pragma once

#include <stdio.h>

#include "views/model/selection.h"

/*
 * Prints the members "down", "up" and "totals" of a JSON object, in about `budget` bytes at most.
 * The last two are null if nothing was folded, since the page can then work them out from "down".
 * "isTrimmed" follows: whether they lack what --from, --skip and --own leave out.
 */
void html_print_stacks(FILE *out, const struct selection *selection, size_t budget);
