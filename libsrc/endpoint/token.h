/* The secret that lets a client in. No message here ever quotes it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    MAX_TOKEN_LENGTH = 1024
};

struct token {
    char text[MAX_TOKEN_LENGTH + 1]; /* filled up with zeros */
};

/* The file's one word, without the blanks and line ends round it. */
int token_read(struct token *token, const char *path, struct error *err);
int token_make(struct token *token, struct error *err);

/* Its time depends on the length of `offered` alone. */
bool token_matches(const struct token *token, const char *offered);
