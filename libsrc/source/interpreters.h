/* Which Python interpreter a source is to read in a process. */
#pragma once

#include "process/image_python.h"
#include "source/source.h"

/* All zeros if there is none to read. Warns once of each one that cannot be read. */
struct image_python interpreter_to_read(const struct source_context *context,
                                        const struct process_image *image);

/* Whether stacks get Python's frames at all. */
bool interpreters_are_read(const struct capture_options *options);
