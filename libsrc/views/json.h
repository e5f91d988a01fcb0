/* JSON is written as a stream: a profile's would not fit in memory as a tree of values. */
#pragma once

#include <stdio.h>

/* `text` must have been through text_safe(). */
void json_print_text(FILE *out, const char *text);
