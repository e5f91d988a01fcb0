/* The one reader of the text files that users write, however their editor saved them. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * The text of a file, or of standard input for "-": in UTF-8, without a byte order mark, and with
 * LF at the end of each line. `contents` is for messages, as in "cannot read commands from PATH".
 * The caller frees the text.
 */
char *text_file_read(const char *path, const char *contents, size_t limit, struct error *err);

/* Turns CRLF and CR into LF, in place, and returns the text. */
char *text_unify_newlines(char *text);
