/* Runs a line with sh -c. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * Waits for it, and gives its status as waitpid() does, or -1. It shares our standard streams,
 * but reads `input` in place of ours unless that is NULL.
 */
int subshell_run(const char *line, const char *input, size_t size, struct error *err);
