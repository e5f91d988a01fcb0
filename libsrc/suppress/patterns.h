/* Whether one pattern matches one frame, by the rules of the tool that it was written for. */
#pragma once

#include "profile/profile.h"
#include "suppress/suppressions.h"

/*
 * A frame, by all the names that LeakSanitizer and valgrind may know it by. What is not known is
 * "". The fields that are not const belong to the struct.
 */
struct frame_names {
    char *symbol;      /* as the linker has it: "_ZN5Cache4fillEi.cold" */
    char *signature;   /* "Cache::fill(int)" */
    const char *plain; /* as the source has it: "fill" */
    const char *module, *file;
    uint32_t line;
    bool is_inlined;
    /* The profile keeps no mangled name, so `symbol` is only its beginning: "_ZN5Cache4fillE". */
    bool is_rebuilt;
};

/* Of one of a location's frames, the innermost first. */
struct frame_names frame_names_of(const struct profile *profile,
                                  const struct profile_location *location, uint32_t index);

/* Of a function that no stack shows, such as malloc. */
struct frame_names frame_names_of_symbol(const char *symbol);

void frame_names_deinit(struct frame_names *names);
#define AUTO_FRAME_NAMES CLEANUP(frame_names_deinit)

/* A pattern occurs in the signature, the source file or the module. */
bool lsan_pattern_matches(const char *pattern, const struct frame_names *frame);

/* A pattern covers the whole of the name that its type chooses. */
bool valgrind_pattern_matches(const struct frame_pattern *pattern, const struct frame_names *frame);
