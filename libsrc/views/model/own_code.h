/*
 * Tells the program's own code from system libraries, the language's library and start-up code. It
 * goes by the paths and names in the profile alone, so a saved file is judged alike on any machine.
 */
#pragma once

#include "profile/profile.h"

struct own_code;

/* Reads every stack once. The profile must outlive it. */
struct own_code *own_code_create(const struct profile *profile);
void own_code_destroy(struct own_code *own);

/* Of frame `index` of one of the profile's locations. */
bool own_code_has(const struct own_code *own, const struct profile_location *location,
                  uint32_t index);

/* Whether a function's name is in the scope of the standard library of C++ or Rust. */
bool is_standard_scope(const char *function);
