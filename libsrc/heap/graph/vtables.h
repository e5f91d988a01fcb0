/* The C++ class that a pointer to a vtable proves. */
#pragma once

#include "heap/scanned_files.h"

/* As a new string; NULL unless a whole object of a class begins with this pointer. */
char *vtable_class_name(const struct loaded_module *module, uint64_t pointer);
