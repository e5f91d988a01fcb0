/* The command line. */
#pragma once

#include "cli/option.h"
#include "cli/status.h"
#include "cli/words.h"
#include "process/capture_options.h"
#include "shell/target.h"

enum mode {
    MODE_PERIODIC, /* memleak's */
    MODE_SESSION,  /* the prompt, or a script */
    MODE_RECORD,
};

/* The scopes of the options, which are the sections of --help too. */
enum {
    SCOPE_TARGET = 1 << 0,
    SCOPE_PERIODIC = 1 << 1,
    SCOPE_SESSION = 1 << 2,
    SCOPE_RECORD = 1 << 3,
    SCOPE_CAPTURE = 1 << 4,
    SCOPE_GENERAL = 1 << 5,
};

extern const struct option_spec program_options[];

struct script_source {
    const char *text;
    bool is_file;
};

struct arguments {
    enum mode mode;
    bool help, version;

    struct target target;
    const char *command_line;
    struct words command;
    bool kernel, percpu;
    struct capture_options capture;

    struct {
        int64_t interval, count; /* the count is 0 for no end */
        int64_t older_ms, top;
        const char *sort;
        bool show_allocs, combined_only, print_bpf;
    } periodic;

    struct {
        VEC(struct script_source) sources;
        bool interactive;
    } session;

    struct {
        const char *output; /* NULL if nothing is to be saved */
        const char *service, *listen, *token_file;
        uint64_t duration_ns, every_ns, dump_above; /* 0 if not given */
        uint32_t keep;                              /* 0 for all */
    } record;
};

/* Whether a first argument, which may be NULL, chooses MODE_RECORD. */
bool is_record(const char *word);

/* `argv` begins after the program's name, and outlives the result. */
enum status arguments_parse(struct arguments *arguments, char *const argv[], struct error *err);
void arguments_deinit(struct arguments *arguments);
