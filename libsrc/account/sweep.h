/*
 * A sweep keeps a long window small. It lets go of what has ended, and keeps the sums:
 *
 * - The spaces that have ended are merged into one for each program's name.
 * - Threads that have exited, and hold nothing, are merged into slot 0.
 * - In a window that lasts, stacks that hold nothing are *retired* if their code has been unloaded
 *   or if there are too many: their amounts stay, under a stack with no frames.
 */
#pragma once

#include "account/account.h"

bool sweep_is_due(const struct account *account);

/* Decides which binaries have gone. Then the source hands over what it keeps of all that. */
void sweep_begin(struct account *account);

/* Whether the stack can never be walked again: its space has ended, or its code has gone. */
bool sweep_takes_stack(struct account *account, uint32_t stack);
bool sweep_takes_space(struct account *account, uint32_t number);
bool sweep_takes_thread(struct account *account, const struct thread_name *name,
                        const struct subtotal *subtotals, size_t count);

/* Whether stacks are to be retired for their number. */
bool sweep_is_crowded(const struct account *account);

/* Takes over a row of totals that the source has kept, and will not change again. */
void sweep_adopt_totals(struct account *account, const struct totals *totals);

/*
 * Afterwards all stacks have new indexes, also in the store's `by_id`, and the numbers of the
 * spaces and threads that went are in `free_spaces` and `free_slots`.
 */
void sweep_finish(struct account *account);
