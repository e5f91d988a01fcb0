/* Finds the threads' stacks, and the parts of them that hold nothing of use. */
#pragma once

#include "heap/dump/dump.h"

/*
 * Adds areas for them, and leaves the areas sorted. A stack whose bounds are not certain, as a
 * fibre's, gets none: all of it is then a root.
 */
void thread_stacks_find(struct dump *dump, struct reader *reader);
