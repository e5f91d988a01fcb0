/* Commands from files and from -e: checked whole, then run. */
#pragma once

#include "cli/status.h"
#include "shell/session.h"

enum {
    LIMIT_SCRIPT_BYTES = 16 << 20, /* of one file, and of all that are sourced together */
    LIMIT_SOURCED_FILES = 50000,   /* a file counts each time */
    LIMIT_SOURCE_DEPTH = 32,
};

struct script_part {
    char *origin; /* a file's name, or "-e" */
    unsigned first_line;
    char *text; /* lines that end in a NUL each */
    size_t size;
};

/* All zeros is an empty script. */
struct script {
    VEC(struct script_part) parts;
    unsigned given_lines;
};

/* "-" is standard input. */
int script_add_file(struct script *script, const char *path, struct error *err);
void script_add_text(struct script *script, const char *text);

void script_deinit(struct script *script);
#define AUTO_SCRIPT CLEANUP(script_deinit)

/* Both write what is wrong as "FILE:LINE: message". */
bool script_check(const struct script *script, FILE *messages);
enum status script_run(const struct script *script, struct session *session);
