/*
 * A function that ends by jumping to another, as `return malloc(size)` does, is not on the
 * machine's stack. The call instruction in its caller still names it, so its frame can be put back.
 */
#pragma once

#include "account/raw_profile.h"
#include "types/typer.h"

/* Follows typer_run(), which needs the stacks as the machine had them. Names what it adds. */
void tail_frames_add(struct symbolizer *namer, struct typer *typer, struct raw_profile *raw,
                     struct progress *progress);
