/* A folder of saved profiles, read as one. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Its files named *.pb.gz, as profile/series.h joins them. One of them is in memory at a time. */
struct profile *folder_open(const char *path, struct error *err);
