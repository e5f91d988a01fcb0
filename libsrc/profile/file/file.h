/* Saved profiles: gzipped pprof, with all that the views need. See docs/file-format.md. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

/* Writes through base/output.h, so "-" is standard output. A terminal is refused. */
int profile_save(const struct profile *profile, const char *path, struct error *err);

/* The same to a stream, on which write errors are left. */
int profile_write(FILE *out, const struct profile *profile, struct error *err);

/*
 * Reads a file of ours, several that pprof merged, or another tool's pprof heap profile. "-" is
 * standard input, and a folder is its series. Every index in the result is valid. Messages name the
 * path.
 */
struct profile *profile_open(const char *path, struct error *err);
