/* Fitting names into a terminal. All text here is valid UTF-8. */
#pragma once

#include <stddef.h>

/* In characters. */
size_t text_width(const char *text);

/* How many bytes the first `width` characters take. */
size_t text_prefix_length(const char *text, size_t width);

/*
 * A function's name with only the first argument of each template. If that is wider
 * than `room`, parameters go, then all template arguments, then outer scopes, then the middle.
 * The caller frees it.
 */
char *short_name(const char *name, size_t room);

/* Without the standard library's default arguments and namespaces. The caller frees it. */
char *tidy_type(const char *name);

/*
 * A type's name says most in its template arguments. If it is wider than `room`, it is tidied, and
 * then its end goes. The caller frees it.
 */
char *short_type(const char *name, size_t room);
