/* Keeps names from becoming syntax. `text` must have been through text_safe(). */
#pragma once

#include <stdio.h>

/* For an element's content or a quoted attribute, in HTML or XML. */
void markup_print(FILE *out, const char *text);

/* JSON is written as a stream: a profile's would not fit in memory as a tree of values. */
void json_print_text(FILE *out, const char *text);

/* A JSON string that may stand inside a script element. Gives how many bytes it took. */
size_t markup_print_json(FILE *out, const char *text);
