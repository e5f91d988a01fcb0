/*
 * Says which type a sample's blocks are, from the DWARF and the code of the frames that allocated
 * them. What the evidence does not prove stays unknown. Conclusions are kept between calls.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/image.h"

struct typer;

struct typer *typer_create(void);

/* Call it before the images go. */
void typer_destroy(struct typer *typer);

/*
 * Sets the samples' types, and the profile's types and members, which must be empty; and the
 * `callee` of each call site. Locations must
 * have their frames. `images` has an entry for each module, NULL if it is not a file.
 */
void typer_run(struct typer *typer, struct profile *profile, struct image *const *images,
               struct progress *progress);
