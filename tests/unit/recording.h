/* A profile of a real program that needs no BPF: targets/recorder.c prints its stacks. */
#pragma once

#include "symbols/symbolizer.h"

/* A line "M text" that the program printed. Blocks before the first are left out. */
struct recording_mark {
    char *text;
    size_t first_sample;
};

struct recording {
    struct profile *profile; /* has a stack and a sample for each block */
    VEC(struct name_source) sources;
    VEC(struct recording_mark) marks;
};

/* Runs a command with sh, and fails the test if it fails. */
void run_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs ./PROGRAM, and leaves its stacks in the file "stacks". */
void recording_make(const char *program);

/* Reads that file, and opens the modules as they are now, within `root_fd` unless that is -1. */
void recording_load(struct recording *recording, int root_fd);
void recording_deinit(struct recording *recording);

/* Names the profile with a new symbolizer. */
void recording_name(struct recording *recording, enum name_detail detail);
