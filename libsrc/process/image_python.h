/* The Python interpreter of an address space. */
#pragma once

#include "process/process_image.h"

struct image_python {
    struct binary *binary;            /* NULL if there is no interpreter */
    struct python_interpreter python; /* its layout's `minor` is 0 unless it can be read */
    uint64_t finalizing;              /* the address of _PyRuntime._finalizing */
    uint64_t code_start, code_end;
};

/* Of several, the program's own, or else the one that was loaded first. */
struct image_python image_python_find(const struct process_image *image);
