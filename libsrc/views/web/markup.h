/* Keeps names from becoming markup. `text` must have been through text_safe(). */
#pragma once

#include <stdio.h>

/* For an element's content or a quoted attribute, in HTML or XML. */
void markup_print(FILE *out, const char *text);

/* A JSON string that may stand inside a script element. Gives how many bytes it took. */
size_t markup_print_json(FILE *out, const char *text);
