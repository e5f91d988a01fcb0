/* Lines of words, quoted as the shell quotes them. Nothing is expanded but, on request, "~/". */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

struct words {
    VEC(char *) list;  /* a NULL follows the last, so that the items are an argv */
    size_t last_start; /* where in the line the last word begins */
    bool unfinished;   /* the last word reaches the end of the line */
};

enum word_rules {
    WORDS_PLAIN,
    WORDS_COMMAND, /* '#' before a word starts a comment, and "~/" is the home folder */
};

/* Fails on a quote that is left open. Even then `words` holds all that was read. */
int words_split(const char *line, enum word_rules rules, struct words *words, struct error *err);

void words_deinit(struct words *words);
#define AUTO_WORDS CLEANUP(words_deinit)

/* A line that splits into these words, up to the NULL. The caller frees it. */
char *words_join(char *const argv[]);
