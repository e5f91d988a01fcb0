/* Our own part of a file: the profile exactly, in fields that other readers of pprof skip. */
#pragma once

#include "profile/file/records.h"
#include "profile/profile.h"

/* Rises only when an older reader would misread a file. New tables and columns need no rise. */
#define FORMAT_VERSION 2

int format_check_version(uint64_t version, struct error *err);

/* This part comes first. It fails, before it writes, if a reader would refuse the profile. */
int native_write(struct record_writer *writer, const struct profile *profile, struct error *err);

/* Fills a new profile from `header`, the first record, and the rest. Indexes are not checked. */
int native_read(struct profile *profile, struct record_reader *reader, const struct record *header,
                struct error *err);
