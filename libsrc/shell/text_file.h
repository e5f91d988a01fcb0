#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * The text of a file, or of standard input for "-", without its byte order mark. UTF-16 that has
 * one becomes UTF-8. The caller frees it.
 */
char *text_file_read(const char *path, size_t limit, struct error *err);
