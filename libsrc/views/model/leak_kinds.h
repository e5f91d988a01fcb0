/*
 * Suppressions that take only some of a stack's blocks: valgrind's, by their match-leak-kinds, and
 * LeakSanitizer's, which also take what a suppressed leak points to. Both need a scan.
 */
#pragma once

#include "views/model/selection.h"

/* Whether a stack stays in the selection, though suppressions take these kinds of it. */
bool leak_kinds_spare_some(const struct selection *selection, const struct profile_stack *stack,
                           unsigned kinds);

/* Sets `suppressed_parts`, and adds them to `suppressed`. `kinds` has an entry for each stack. */
void leak_kinds_suppress(struct selection *selection, const uint8_t *kinds);
