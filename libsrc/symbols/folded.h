/*
 * A linker or a compiler may fold functions of the same code into one, which then has all their
 * symbols. Only its caller can tell which of them a frame is.
 */
#pragma once

#include "symbols/symbolizer.h"

/*
 * Follows symbolizer_name(), with the same `sources`. A frame in folded code gets the function that
 * its caller's DWARF names. Failing that, its name becomes "one [or other]" or "one [or N others]".
 */
void folded_frames_name(struct symbolizer *symbolizer, struct profile *profile,
                        const struct name_source *sources);
