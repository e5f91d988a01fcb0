/* What views call the things in a profile. New strings are not yet escaped; the caller frees them.
 */
#pragma once

#include "profile/metric.h"

/* A location that the profile gives no frames has one all the same. Index 0 is the innermost. */
static inline uint32_t location_frame_count(const struct profile_location *location)
{
    return location->frame_count ? location->frame_count : 1;
}

struct profile_frame location_frame(const struct profile *profile,
                                    const struct profile_location *location, uint32_t index);

/* The frame's function, or module+0xoff. */
char *location_function(const struct profile *profile, const struct profile_location *location,
                        uint32_t index);

/* name+0xoff, or module+0xoff. */
char *location_site(const struct profile *profile, const struct profile_location *location);

/* The frame that called the allocator. `level` is the stack's depth if there is none. */
struct call_site {
    uint32_t level, frame;
};

struct call_site stack_call_site(const struct profile *profile, const struct profile_stack *stack);

/* What stands for a stack's missing frames: [lost], [truncated] or [unknown]. */
const char *stack_gap_name(const struct profile_stack *stack);

struct size_range {
    uint64_t min, max;
};

/* The sizes of some of a sample's blocks. A lone block in a range has a size that is known. */
struct size_range sample_sizes(const struct profile *profile, const struct profile_sample *sample,
                               struct amount blocks);

/* The type of a sample's blocks; for slab objects, their cache. The name is 0 if it is unknown. */
struct profile_type sample_type(const struct profile *profile, const struct profile_sample *sample);

/* "Cell", "Session in std::_Sp_counted_ptr_inplace" or "[unknown]". */
char *type_label(const struct profile *profile, const struct profile_type *type);

/* The metric's blocks in a sample, as their bytes and the number of objects that they hold. */
struct amount sample_objects(const struct profile *profile, const struct profile_sample *sample,
                             const struct metrics *metrics, enum metric metric);
