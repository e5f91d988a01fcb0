/* From a raw profile to a finished one. This is the slow part of a snapshot, and takes no lock. */
#pragma once

#include "account/raw_profile.h"
#include "types/typer.h"

void name_profile(struct symbolizer *namer, struct typer *typer, struct raw_profile *raw,
                  enum name_detail detail, struct progress *progress);
