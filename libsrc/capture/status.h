/* The `status` command's view of the engine. */
#pragma once

#include "capture/window.h"

/* `window` may be NULL. */
void status_print(struct engine *engine, const struct window *window, FILE *out);
