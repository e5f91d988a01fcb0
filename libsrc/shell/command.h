/*
 * The command language. One table, in commands.c, feeds parsing, help, completion and dispatch: a
 * new command is a row there and a function.
 */
#pragma once

#include "cli/option.h"
#include "cli/status.h"
#include "cli/words.h"
#include "shell/session.h"
#include "views/text/budget.h"

/* The scopes of command_options. */
enum {
    TAKES_HELP = 1 << 0, /* every command does */
    TAKES_AT = 1 << 1,
    TAKES_POINTERS = 1 << 2,
    TAKES_METRIC = 1 << 3,
    TAKES_FILTERS = 1 << 4,
    TAKES_LINES = 1 << 5,
    TAKES_STACK_SHAPE = 1 << 6,
    TAKES_REPORT = 1 << 7,
    TAKES_TABLE = 1 << 8,
    TAKES_TEXT_OUTPUT = 1 << 9,
    TAKES_SUCCESS = 1 << 10,
};

enum command_syntax {
    SYNTAX_USUAL,
    SYNTAX_REPEATED, /* its one operand may repeat */
    SYNTAX_RELATION, /* its operands need no spaces between them: peak<=8M */
    SYNTAX_ARGV,     /* the words are a program and its arguments */
    SYNTAX_RAW,      /* the rest of the line, as typed */
};

/* How it can be called as `memscope COMMAND ...`. */
enum command_reading {
    READS_NEVER,
    READS_FILE,     /* a saved profile comes before its own operands */
    READS_OPERANDS, /* just as at the prompt */
};

enum export_format {
    EXPORT_FOLDED,
    EXPORT_SVG,
    EXPORT_HTML,
    EXPORT_JSON,
    EXPORT_FORMAT_COUNT
};

extern const char *const export_format_names[EXPORT_FORMAT_COUNT];

/* A command with its arguments, checked and ready to run. */
struct call {
    const struct command *command; /* NULL for a line with nothing on it */
    struct words words;
    const char *saved_profile; /* of `memscope COMMAND FILE` */

    const char *name, *other_name, *path, *function, *raw;
    struct target target;
    uint64_t duration_ns;
    bool help, pointers, success;
    enum table_type table;
    enum export_format format;
    struct budget budget;
    struct view_options view;
    text_vec focus, ignore, from, skip, suppress, processes; /* `view` borrows these */
};

enum {
    MOST_OPERANDS = 3
};

/* A failure leaves a message, which is empty if all has been said. */
typedef enum status command_function(struct session *session, const struct call *call,
                                     struct error *err);

struct command {
    const char *name;
    const char *alias; /* another name, or NULL; it never wins an abbreviation */
    command_function *run;
    const char *summary; /* one line */
    const char *details;
    const char *example;
    struct option_spec operands[MOST_OPERANDS]; /* completion goes by the word in `value` */
    unsigned required;
    uint32_t takes;
    enum command_syntax syntax;
    enum command_reading reading;
};

/* Each ends with a row that has no name. */
extern const struct command commands[];
extern const struct option_spec command_options[];

const struct command *command_find(const char *word, struct error *err);
size_t command_operand_count(const struct command *command);

/* "table WHAT", or on the command line "table PROFILE WHAT". The caller frees it. */
char *command_usage(const struct command *command, bool on_command_line);

/* After either, whether it fails or not, use call_deinit(). The input must outlive the call. */
int call_parse_line(struct call *call, const char *line, struct error *err);
int call_parse_reading(struct call *call, char *const argv[], struct error *err);

void call_deinit(struct call *call);
#define AUTO_CALL CLEANUP(call_deinit)

/* Passes on the engine's news too, and fails if the output was lost. */
enum status call_run(struct session *session, const struct call *call, struct error *err);
