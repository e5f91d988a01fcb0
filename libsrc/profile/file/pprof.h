/* The part of a file that every reader of pprof understands, and that survives a merge. */
#pragma once

#include "profile/file/records.h"
#include "profile/profile.h"

/* A file that is nothing but pprof is held in memory while it is read. */
#define MAX_PPROF_BYTES (512ULL << 20)
#define MAX_PPROF_RECORDS 10000000ULL

/* Go's forms have its four sample types, of heap or slab, and no labels. Their defaults differ. */
enum pprof_form {
    PPROF_WHOLE,
    PPROF_AS_GO_HEAP,
    PPROF_AS_GO_ALLOCS,
};

void pprof_write(struct record_writer *writer, const struct profile *profile, enum pprof_form form);

/* Fills a new profile from `first`, the first record, and the rest. */
int pprof_read(struct profile *profile, struct record_reader *reader, const struct record *first,
               struct error *err);
