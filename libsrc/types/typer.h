/*
 * Says which type a sample's blocks are, from the DWARF and the code of the frames that allocated
 * them. What the evidence does not prove stays unknown. Conclusions are kept between calls.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/image.h"
#include "symbols/symbolizer.h"

struct typer;

struct typer *typer_create(void);

/* Call it before the symbolizer goes. */
void typer_destroy(struct typer *typer);

/* What has been read of an image's code. It lives as long as the typer. */
struct annotated_code *typer_code(struct typer *typer, struct image *image);

/*
 * Sets the samples' types, the profile's types and members, which must be empty, and the `callee`
 * of each call site. It follows symbolizer_name(), with the same `sources`.
 */
void typer_run(struct typer *typer, struct symbolizer *symbolizer, struct profile *profile,
               const struct name_source *sources, struct progress *progress);
