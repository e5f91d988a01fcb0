/* Fails unless memscope's layout of a version is that of the headers which it is compiled with. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include "internal/pycore_runtime.h"
#if PY_MINOR_VERSION > 13
#include "internal/pycore_interpframe_structs.h"
#elif PY_MINOR_VERSION > 10
#include "internal/pycore_frame.h"
#endif
#include "python/layouts.h"

#define SAME(ours, theirs) ((ours) == (theirs) || (puts(#ours " is wrong"), exit(1), 0))
#define AT(field, type, member) SAME(version->layout.field, offsetof(type, member))

static void check_frames(const struct python_version *version)
{
#if PY_MINOR_VERSION == 10
    AT(thread_frame, PyThreadState, frame), AT(cframe_previous, CFrame, previous);
    AT(frame_code, PyFrameObject, f_code), AT(frame_previous, PyFrameObject, f_back);
    AT(frame_instruction, PyFrameObject, f_lasti), AT(frame_generator, PyFrameObject, f_gen);
    AT(frame_stack_depth, PyFrameObject, f_stackdepth);
#else
    AT(frame_previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION == 11
    AT(cframe_previous, _PyCFrame, previous);
#elif PY_MINOR_VERSION > 11
    AT(frame_owner, _PyInterpreterFrame, owner), AT(code_version, PyCodeObject, co_version);
    SAME(PYTHON_FIRST_C_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION < 13
    AT(thread_cframe, PyThreadState, cframe);
    SAME(version->runtime_finalizing, offsetof(_PyRuntimeState, _finalizing));
#else
    AT(thread_frame, PyThreadState, current_frame);
    AT(frame_code, _PyInterpreterFrame, f_executable);
    AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
    SAME(version->debug_thread_frame, offsetof(_Py_DebugOffsets, thread_state.current_frame));
    SAME(version->debug_frame, offsetof(_Py_DebugOffsets, interpreter_frame.previous));
    SAME(version->debug_code, offsetof(_Py_DebugOffsets, code_object.filename));
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    AT(cframe_frame, _PyCFrame, current_frame), AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION < 12
    SAME(version->runtime_key, offsetof(_PyRuntimeState, gilstate.autoTSSkey));
#endif
}

int main(void)
{
    const struct python_version *version = python_version_find(PY_MINOR_VERSION);

    check_frames(version);
#if PY_MINOR_VERSION == 10
    AT(code_name, PyCodeObject, co_name);
#else
    AT(code_name, PyCodeObject, co_qualname), AT(code_instructions, PyCodeObject, co_code_adaptive);
    AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
    AT(code_file, PyCodeObject, co_filename), AT(code_lines, PyCodeObject, co_linetable);
    AT(code_first_line, PyCodeObject, co_firstlineno);
    SAME(version->layout.ascii_header, sizeof(PyASCIIObject));
    SAME(version->layout.unicode_header, sizeof(PyCompactUnicodeObject));
    SAME(PYTHON_STRING_STATE, offsetof(PyASCIIObject, state));
    SAME(PYTHON_BYTES_HEADER, offsetof(PyBytesObject, ob_sval));
    return 0;
}
