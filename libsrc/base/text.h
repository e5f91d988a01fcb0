/* Text from other people's programs, made safe to show. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes text, with control characters and bytes that are not UTF-8 as \xNN. */
void print_safe(FILE *out, const char *text);

/* The same as a new string. */
char *text_safe(const char *text);

const char *base_name(const char *path);

bool ends_with(const char *text, const char *suffix);
