/* --python-objects, inside the process. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

extern _Atomic bool python_objects_use_malloc;

/* Does nothing unless the environment asks for it. It must come before the program's own code. */
void prepare_python_objects(char *const *environment);

/* Under PYTHONMALLOC, finds out whether objects come from malloc. Python must be running code. */
void ask_python_for_its_allocator(void);

#pragma GCC visibility pop
