/* A window's tables, as a profile. */
#pragma once

#include "capture/follower.h"

/* Of the capture's window. Called with the lock, which it lets go of for a while. */
struct profile *snapshot_take(struct capture *capture, const struct snapshot_request *request,
                              struct error *err);
