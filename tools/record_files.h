/* The files that `record` writes while it runs: the periods of a series, and dumps. */
#pragma once

#include "profile/profile.h"

struct record_files {
    char *path;     /* of the one profile; the others add a time to it */
    bool in_folder; /* --output named a folder, and so left the names to us */
    uint32_t keep;  /* 0 for all */

    VEC(char *) kept;        /* with --keep: the series so far, oldest first */
    int64_t latest_ms;       /* the time in the latest name */
    struct profile *unsaved; /* periods that could not be saved, which go into the next file */
};

void record_files_init(struct record_files *files, const char *output, uint32_t keep);
void record_files_deinit(struct record_files *files);

/* The path with a time in it. The caller frees it. */
char *record_files_name(struct record_files *files, const struct profile *profile, bool is_dump);

/*
 * Takes the profile over, saves it, and prints its path. --keep never removes a dump. A failure is
 * reported, and is no reason to end a recording that runs for days.
 */
void record_files_save(struct record_files *files, struct profile *profile, bool is_dump);
