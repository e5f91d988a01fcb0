/*
 * Writes a file that the user named: all of it, or none of it.
 *
 *     AUTO_OUTPUT struct output *output = output_open(path, err);
 *     if (!output)
 *         return -1;
 *     fputs(text, output_stream(output));
 *     return output_commit(output, err);
 *
 * Until the commit an older file of that name stays whole, whatever happens. "-" is standard
 * output; it, devices and pipes are written as the data comes. Under sudo, the file belongs to the
 * user who called sudo. Another user's symbolic link is followed only to where that user may write.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"

struct output;

/* Messages name the path. */
struct output *output_open(const char *path, struct error *err);

/* Writes need no checks: the commit reports the first that failed. It has no descriptor. */
FILE *output_stream(struct output *output);

bool output_is_terminal(const struct output *output);

/* Puts the file in place. Call it once. */
int output_commit(struct output *output, struct error *err);

/* Drops whatever was not committed. */
void output_destroy_pointer(struct output **output);
#define AUTO_OUTPUT CLEANUP(output_destroy_pointer)

/* For a file that is made in another way. The descriptor may be one of O_PATH. */
void give_to_sudo_user(int fd);
