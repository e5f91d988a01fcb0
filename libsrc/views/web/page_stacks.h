/* The stacks of the HTML report, folded until they fit. assets/model.js reads them. */
#pragma once

#include <stdio.h>

#include "views/model/selection.h"

/*
 * Prints the members "down" and "up" of a JSON object, in about `budget` bytes at most. "up" is
 * null if nothing was folded, since the page can then turn "down" around.
 */
void page_print_stacks(FILE *out, const struct selection *selection, size_t budget);
