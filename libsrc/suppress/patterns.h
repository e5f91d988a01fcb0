/* Whether one pattern matches one frame, by the rules of the tool that it was written for. */
#pragma once

#include "suppress/frame_names.h"
#include "suppress/suppressions.h"

/* A pattern occurs in the signature, the source file or the module. */
bool lsan_pattern_matches(const char *pattern, const struct frame_names *frame);

/* A pattern covers the whole of the name that its type chooses. */
bool valgrind_pattern_matches(const struct frame_pattern *pattern, const struct frame_names *frame);
