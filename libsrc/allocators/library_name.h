/* The names that those who launch or examine a process need to know of the preloaded library. */
#pragma once

#define LIBRARY_NAME "libmemscope_sampler.so"

/* Its value is an invitation in hexadecimal, or SESSION_OFF, with which the library stays inert. */
#define SESSION_VARIABLE "MEMSCOPE_SESSION"
#define SESSION_OFF "off"

/* If this is set, the library makes Python take each object from malloc. */
#define PYTHON_OBJECTS_VARIABLE "MEMSCOPE_PYTHON_OBJECTS"
