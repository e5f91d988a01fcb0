/* The frames of a location, as views and saved files both name them. */
#pragma once

#include "profile/profile.h"

/* A location that the profile gives no frames has one all the same. Index 0 is the innermost. */
static inline uint32_t location_frame_count(const struct profile_location *location)
{
    return location->frame_count ? location->frame_count : 1;
}

#define PYTHON_EVALUATOR "_PyEval_EvalFrameDefault"

bool location_is_python(const struct profile *profile, const struct profile_location *location);

struct profile_frame location_frame(const struct profile *profile,
                                    const struct profile_location *location, uint32_t index);

static inline bool location_is_nameless(const struct profile *profile,
                                        const struct profile_location *location)
{
    return !location_frame(profile, location, location_frame_count(location) - 1).function;
}

/*
 * Whether the frame had left the machine's stack by a tail call, and was put back from the code. It
 * stands at its jump, and has a callee, as no frame does that a signal interrupted.
 */
static inline bool location_is_tail_call(const struct profile_location *location)
{
    return location->interrupted && location->callee;
}

/* Leaves only the function that holds the code, with no line. */
void location_drop_lines(struct profile *profile, struct profile_location *location);

/* The frame's function, or module+0xoff of its start. It is not escaped; the caller frees it. */
char *location_function(const struct profile *profile, const struct profile_location *location,
                        uint32_t index);

/* The same, but module+0xoff is the address of the call. */
char *location_function_or_call(const struct profile *profile,
                                const struct profile_location *location, uint32_t index);

/*
 * For the first module whose debug info could not be read, a sentence with the cause and the
 * remedy; NULL if there is none. The caller frees it.
 */
char *profile_debug_problem(const struct profile *profile);

/* The frame that called the allocator. `level` is the stack's depth if there is none. */
struct call_site {
    uint32_t level, frame;
};

struct call_site stack_call_site(const struct profile *profile, const struct profile_stack *stack);
