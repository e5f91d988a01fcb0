/* Tells which of a profile's stacks a list of suppressions takes. */
#pragma once

#include "profile/profile.h"
#include "suppress/suppressions.h"

struct suppressor;

/* Both must outlive it. */
struct suppressor *suppressor_create(const struct suppressions *list,
                                     const struct profile *profile);
void suppressor_destroy(struct suppressor *suppressor);

/*
 * Gives the enum leak_kind bits that are taken of the stack's blocks. `site` is the level that
 * called the allocator; those within it are the allocator's own.
 */
unsigned suppressor_takes(struct suppressor *suppressor, const struct profile_stack *stack,
                          uint32_t site);
