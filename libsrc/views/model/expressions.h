/* The regular expressions of one option, matched against the names of a profile's functions. */
#pragma once

#include <regex.h>

#include "views/model/view_options.h"

/* All zeros is a list that matches nothing. */
struct expressions {
    regex_t *items;
    size_t count;
    struct map by_function; /* a text_id to whether it matches: a function has many locations */
};

/* Use expressions_deinit() even if it fails. `option` is for the message. */
int expressions_init(struct expressions *list, const char *option, struct text_list texts,
                     struct error *err);
void expressions_deinit(struct expressions *list);

/* Finds the mistakes in them. */
int expressions_check(const char *option, struct text_list texts, struct error *err);

bool expressions_match(const struct expressions *list, const char *name);

/*
 * A nameless frame matches by either of the names that views give it: its function's start, or the
 * call's address. A list must be used with one profile only.
 */
bool expressions_match_frame(struct expressions *list, const struct profile *profile,
                             const struct profile_location *location, uint32_t index);
