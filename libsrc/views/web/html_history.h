/* The history of the HTML report: what each stack held at each moment. assets/moments.js reads it.
 */
#pragma once

#include <stdio.h>

#include "views/model/selection.h"

/* Prints a JSON object, or null if the profile has no history. The smallest stacks are folded. */
void html_print_history(FILE *out, const struct selection *selection);
