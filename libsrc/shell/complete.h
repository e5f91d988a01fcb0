/* What may be typed next. */
#pragma once

#include "shell/session.h"

struct completions {
    VEC(char *) words;
    bool files; /* the names of files fit too */
};

/* `before` is the line up to `prefix`, which follows a space, a quote, '=' or ','. */
void complete(struct session *session, const char *before, const char *prefix,
              struct completions *found);
void completions_deinit(struct completions *found);
