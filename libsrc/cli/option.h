/*
 * Options described by a table, for the command line and for commands alike. The syntax is that of
 * Python's argparse: -ap N, -apN, -p=N, --name value, --name=value, abbreviations, and operands
 * anywhere among the options.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"
#include "cli/match.h"

#define UNUSED __attribute__((unused))

struct option_spec;

/* Checks `text`, which outlives the settings, and stores its meaning. */
typedef int option_setter(const struct option_spec *spec, const char *text, void *field,
                          struct error *err);

/* A table of these ends with one that has no name. */
struct option_spec {
    const char *name;
    char letter;       /* 0 if it has no short form */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
    option_setter *set;
    size_t offset, size; /* of its field in the settings */
    uint32_t scope;      /* bits of the table's own meaning: where it is valid */
    int rank;            /* the lowest wins an abbreviation */
    int64_t min, max;
    struct choices choices;
};

#define OPTION_FIELD(type, member)                                                                 \
    .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

typedef VEC(const char *) text_vec;

option_setter set_flag;     /* bool */
option_setter set_text;     /* const char * */
option_setter add_text;     /* text_vec */
option_setter set_integer;  /* 32 or 64 bits, from `min` to `max` */
option_setter set_size;     /* the same, with K, M or G */
option_setter set_duration; /* uint64_t, in nanoseconds, at least `min` */
option_setter set_choice;   /* an enum, in the order of `choices` */

struct option_parser {
    const struct option_spec *table;
    uint32_t scope; /* only the options that share a bit with this are known */
    void *settings;
    bool operands_end_options; /* as when they are a command to run */

    VEC(char *) operands;
    size_t operands_before_dashes; /* those that came before "--"; all, if there was none */
    VEC(const struct option_spec *) given;
    const struct option_spec *wanting; /* set if the words ended where its value belongs */
};

/* `argv` ends in NULL. */
int options_parse(struct option_parser *parser, char *const argv[], struct error *err);
void option_parser_deinit(struct option_parser *parser);
#define AUTO_OPTION_PARSER CLEANUP(option_parser_deinit)

bool option_given(const struct option_parser *parser, const char *name);

enum {
    HELP_COLUMN = 28
};

/* The options of a scope with their help, in 80 columns. */
void options_print(FILE *out, const struct option_spec *table, uint32_t scope);

/* Prints a label and, from `column` on, text that is wrapped to 80 columns. */
void print_entry(FILE *out, const char *label, int column, const char *text);
