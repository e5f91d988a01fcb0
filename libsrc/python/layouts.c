/* tests/system/targets/python_layout.c compares these with each version's headers. */
#include "python/layouts.h"

#include <stddef.h>

/* clang-format off */
static const struct python_version versions[] = {
    {{10, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
      .frame_code = 32, .frame_previous = 24, .frame_instruction = 96, .frame_size = 104,
      .frame_stack_depth = 80, .frame_generator = 88,
      .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
      .code_size = 128, .ascii_header = 48, .unicode_header = 72},
     .code_basic_size = 176, .runtime_key = 584, .runtime_finalizing = 16},

    {{11, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
      .frame_code = 32, .frame_previous = 48, .frame_instruction = 56, .frame_size = 64,
      .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
      .code_first_traceable = 168, .code_instructions = 184,
      .code_size = 176, .ascii_header = 48, .unicode_header = 72},
     .code_basic_size = 184, .runtime_key = 592, .runtime_finalizing = 24},

    {{12, .thread_cframe = 56, .cframe_frame = 0,
      .frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
      .frame_size = 72,
      .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
      .code_first_traceable = 176, .code_instructions = 192, .code_version = 92,
      .code_size = 184, .ascii_header = 40, .unicode_header = 56},
     .code_basic_size = 192, .runtime_finalizing = 24},

    {{13, .thread_frame = 72,
      .frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
      .frame_size = 72,
      .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
      .code_first_traceable = 184, .code_instructions = 200, .code_version = 92,
      .code_size = 192, .ascii_header = 40, .unicode_header = 56},
     .code_basic_size = 200,
     .debug_thread_frame = 184, .debug_frame = 232, .debug_code = 280},

    {{14, .thread_frame = 72,
      .frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
      .frame_size = 80,
      .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
      .code_first_traceable = 192, .code_instructions = 208, .code_version = 92,
      .code_size = 200, .ascii_header = 40, .unicode_header = 56},
     .code_basic_size = 208,
     .debug_thread_frame = 208, .debug_frame = 256, .debug_code = 320},
};
/* clang-format on */

const struct python_version *python_version_find(unsigned minor)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return NULL;
    return &versions[minor - PYTHON_OLDEST_MINOR];
}
