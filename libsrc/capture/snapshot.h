/* A window's tables, as a profile. */
#pragma once

#include "capture/window.h"

/*
 * `catch_up` must fetch the ring's events. It is called once the totals have been read, so that the
 * stack of each has come.
 */
struct profile *snapshot_take(struct window *window, const struct snapshot_request *request,
                              void (*catch_up)(void *context), void *context, struct error *err);
