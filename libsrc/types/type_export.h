/* Puts types and their members into a profile, each once. */
#pragma once

#include "profile/profile.h"
#include "types/clues.h"

/* All zeros, with a profile, to begin. */
struct exporter {
    struct profile *profile;
    struct pool types;  /* the profile's, as bytes, in its order */
    struct map layouts; /* a name and a size to the first member and the count */
};

void exporter_deinit(struct exporter *exporter);

/* The verdict's type, with its members in place. It is not yet in the profile. */
struct profile_type exporter_describe(struct exporter *exporter, const struct verdict *verdict);

/* The value for a sample's `type`. */
uint32_t exporter_add(struct exporter *exporter, const struct profile_type *type);
