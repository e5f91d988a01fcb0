/* Finds the name that a word means, whatever its case, though it be cut short or mistyped. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* Set `word`, offer every name to match_offer(), and ask match_result(). */
struct match {
    const char *word;
    const char *lead; /* goes before each name in a message, as "--"; may be NULL */

    const void *item; /* of the best name so far */
    int rank;
    int rivals;      /* how many names are as good */
    char names[256]; /* those, for a message */
    const char *nearest;
    size_t distance;
};

/* An abbreviation means a name of the lowest rank that it fits. A whole name always wins. */
void match_offer(struct match *match, const char *name, int rank, const void *item);

/* The one item meant, or NULL. `what` is a noun for the message, as "command". */
const void *match_result(const struct match *match, const char *what, struct error *err);

struct choices {
    const char *const *names;
    size_t count;
    size_t first_later; /* if not 0, the names from this one on win no abbreviation of an earlier */
};

/* clang-format off */
#define CHOICES(array) {array, ARRAY_SIZE(array), 0}
#define CHOICES_EXTENDED(array, first_later) {array, ARRAY_SIZE(array), first_later}
/* clang-format on */

/* "a, b or c". The caller frees it. */
char *choices_join(struct choices choices);

/* The index of the choice meant, which may be in the plural, or -1. The message names them all. */
int match_choice(const char *word, struct choices choices, struct error *err);
