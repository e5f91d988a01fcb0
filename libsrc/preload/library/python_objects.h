/* --python-objects, inside the process. */
#pragma once

#pragma GCC visibility push(hidden)

/* Does nothing unless the environment asks for it. It must come before the program's own code. */
void prepare_python_objects(char *const *environment);

#pragma GCC visibility pop
