/* Shows progress on a stream once work has taken a second, from a thread of its own. */
#pragma once

#include <stdio.h>

#include "base/memory.h"
#include "base/progress.h"

struct busy;

/* Until busy_end(), nothing else may be written to the terminal. `what` must outlive it. */
struct busy *busy_begin(FILE *out, const char *what);

/* For work that can say how far it is. It asks to give up at the next Ctrl+C. */
struct progress *busy_progress(struct busy *busy);

/* Wipes what was shown, and makes the pointer NULL, which it may be already. */
void busy_end(struct busy **busy);
#define AUTO_BUSY CLEANUP(busy_end)
