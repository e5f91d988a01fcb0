/* Debug files from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "base/progress.h"

/*
 * An open file and its path in the user's cache, which the caller frees. -1 if no server is set or
 * has the file, or libdebuginfod is not installed.
 */
int download_debug_file(const unsigned char *build_id, size_t size, struct progress *progress,
                        char **path);
