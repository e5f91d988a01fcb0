/* What is done only for a terminal: colour, its width and a pager. */
#pragma once

#include <stdio.h>

#include "views/model/view_options.h"

/* Sets `colour` and `width` for text that goes to `out`. */
void terminal_style(FILE *out, struct view_options *options);

/* Shows the text in $PAGER or less, if `out` is a terminal that it would overflow. Else false. */
bool terminal_page(FILE *out, const char *text, size_t size);
