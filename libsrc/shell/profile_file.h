/* Opens and saves profiles for a user who is waiting: progress shows, and a signal ends a wait. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

struct profile *open_with_progress(const char *path, FILE *messages, struct error *err);
int save_with_progress(const struct profile *profile, const char *path, FILE *messages,
                       struct error *err);
