#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * The text of a file, or of standard input for "-". UTF-16 that has a byte order mark becomes
 * UTF-8. The caller frees it.
 */
char *text_file_read(const char *path, size_t limit, struct error *err);
