#pragma once

#include <stdio.h>

#include "views/model/selection.h"

/* The data for assets/scan.js, as JSON: null if the profile has no scan to show. */
void html_print_scan(FILE *out, const struct selection *selection);
