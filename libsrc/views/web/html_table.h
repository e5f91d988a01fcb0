/* The tables of the HTML report. assets/table.js reads them. */
#pragma once

#include <stdio.h>

#include "views/model/selection.h"

/* Prints its first rows as a JSON object, or null if the profile has no such table. */
void html_print_table(FILE *out, const struct selection *selection, enum table_type type);
