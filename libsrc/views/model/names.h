/* What views call the things in a profile. New strings are unescaped, and the caller's to free. */
#pragma once

#include "profile/location.h"
#include "profile/metric.h"

/* name+0xoff, or module+0xoff. */
char *location_site(const struct profile *profile, const struct profile_location *location);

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
