/* The versions of CPython that memscope can read, as they are built by default on 64-bit CPUs. */
#pragma once

#include "python/interpreter.h"

enum {
    PYTHON_OLDEST_MINOR = 10,
    PYTHON_NEWEST_MINOR = 14,
};

struct python_version {
    struct python_layout layout;
    uint16_t code_basic_size; /* PyCode_Type.tp_basicsize */
    /* Offsets into _PyRuntime. One that is 0 may differ between releases, so the file must tell. */
    uint16_t runtime_key, runtime_finalizing;
    /* From 3.13: where in _Py_DebugOffsets its parts begin. */
    uint16_t debug_thread_frame, debug_frame, debug_code;
};

/* NULL for a version that is not known. */
const struct python_version *python_version_find(unsigned minor);
