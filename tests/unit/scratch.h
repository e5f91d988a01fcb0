/* A private folder for a test program's files. */
#pragma once

#include <stddef.h>

/* cmocka fixtures: the first makes the folder and enters it, the second removes it. */
int scratch_enter(void **state);
int scratch_leave(void **state);

void scratch_write(const char *path, const void *bytes, size_t size);

/* With a NUL after the end. The caller frees it. `size` may be NULL. */
char *scratch_read(const char *path, size_t *size);
