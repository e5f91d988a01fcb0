/* What a search in the flame graph needs to know of the frames that were too narrow to draw. */
#pragma once

#include <stdio.h>

#include "views/model/stack_set.h"

/*
 * Prints up to two <metadata> elements, which assets/svg.js reads. "names" has a line for each
 * frame, heaviest first: the weight of the stacks that have it, and its name. "stacks" follows if
 * all of it fits. It has a line for each stack, in base 36: its weight, how many frames it shares
 * with the one before, and the rest of its frames as numbers of lines in "names".
 */
void svg_print_search_data(FILE *out, const struct stack_set *set);
