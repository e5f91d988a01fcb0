/* The table of the commands' options. */
#include "shell/command.h"

static int set_percent(const struct option_spec *spec UNUSED, const char *text, void *field,
                       struct error *err)
{
    char *end;
    double percent = strtod(text, &end);

    if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 100))
        return fail(err, "'%s' is not a percentage from 0 to 100", text);
    *(double *)field = percent;
    return 0;
}

static int set_rows(const struct option_spec *spec, const char *text, void *field,
                    struct error *err)
{
    int64_t *rows = field;

    if (strcasecmp(text, "all") != 0 && set_integer(spec, text, field, err))
        return -1;
    if (strcasecmp(text, "all") == 0 || *rows == 0)
        *rows = -1;
    return 0;
}

#define METRIC_WORD(id, name, ...) " " name
#define FIELD(member, setter) OPTION_FIELD(struct call, member), .set = (setter)

/* An option that is added later gets a higher rank, so that abbreviations keep their meaning. */
const struct option_spec command_options[] = {
    {"at", 0, "FUNCTION", "Return at once, and act when the target enters FUNCTION.",
     FIELD(function, set_text), .scope = TAKES_AT},
    {"pointers", 0, NULL, "Keep totals by address too, for 'table alloc'.",
     FIELD(pointers, set_flag), .scope = TAKES_POINTERS},
    {"success", 0, NULL, "Wait for the launched program's exit, and fail unless its status is 0.",
     FIELD(success, set_flag), .scope = TAKES_SUCCESS},

    {"view", 0, "VIEW",
     "tree (the default), callers, flat or stacks; of a scan, holders or overview.",
     FIELD(view.view, set_choice), .scope = TAKES_REPORT, .choices = CHOICES(report_view_names)},

    {"sort", 0, "KEY,...", "Order the rows by these columns. Amounts sort largest first.",
     FIELD(view.sort, set_text), .scope = TAKES_TABLE},
    {"line", 0, "N", "Show this many rows; 0 or 'all' shows all.", FIELD(view.line, set_rows),
     .scope = TAKES_TABLE, .min = -1, .max = INT64_MAX},
    {"raw-ip", 0, NULL, "Show call sites as addresses.", FIELD(view.raw_ip, set_flag),
     .scope = TAKES_TABLE},
    {"format", 0, "FORMAT", "text (the default), csv or json.", FIELD(view.format, set_choice),
     .scope = TAKES_TABLE, .choices = CHOICES(table_format_names)},

    {"metric", 0, "METRIC", "What to count; live by default. One of:" METRIC_TABLE(METRIC_WORD),
     FIELD(view.metric, set_choice), .scope = TAKES_METRIC,
     .choices = CHOICES_EXTENDED(metric_names, METRIC_LEAKED)},
    {"kind", 0, "KIND", "heap or mmap; in the kernel slab, page or percpu.",
     FIELD(view.kind, set_choice), .scope = TAKES_FILTERS, .choices = CHOICES(memory_kind_names)},
    {"older", 0, "DURATION", "Only live blocks of at least this age at the window's end.",
     FIELD(view.older_ns, set_duration), .scope = TAKES_FILTERS},
    {"when", 0, "DURATION", "The live blocks as they stood this long into the profile.",
     FIELD(view.when_ns, set_duration), .scope = TAKES_FILTERS, .rank = 1},
    {"focus", 0, "REGEX", "Only stacks with a function that matches. May repeat.",
     FIELD(focus, add_text), .scope = TAKES_FILTERS},
    {"ignore", 0, "REGEX", "Leave out stacks with a function that matches. May repeat.",
     FIELD(ignore, add_text), .scope = TAKES_FILTERS},
    {"suppress", 0, "FILE", "Apply LeakSanitizer's or valgrind's suppressions. May repeat.",
     FIELD(suppress, add_text), .scope = TAKES_FILTERS},
    {"process", 0, "PID|NAME", "Only this process. May repeat.", FIELD(processes, add_text),
     .scope = TAKES_FILTERS},
    {"from", 0, "REGEX", "Only stacks with a function that matches, which becomes their root.",
     FIELD(from, add_text), .scope = TAKES_FILTERS, .rank = 2},
    {"skip", 0, "REGEX", "Leave out the frames that match, and charge their callers. May repeat.",
     FIELD(skip, add_text), .scope = TAKES_FILTERS, .rank = 2},
    {"own", 0, NULL, "Leave out the frames of system libraries, the standard library and start-up.",
     FIELD(view.own, set_flag), .scope = TAKES_FILTERS, .rank = 2},
    {"frames", 0, "WHICH", "Of a Python program's frames: all (the default), python or native.",
     FIELD(view.frames, set_choice), .scope = TAKES_FILTERS, .choices = CHOICES(frame_choice_names),
     .rank = 3},

    {"min-percent", 0, "PERCENT", "Sum up what has a smaller share than this.",
     FIELD(view.min_percent, set_percent), .scope = TAKES_STACK_SHAPE},
    {"depth", 0, "N", "Show this many levels; 0 shows all.", FIELD(view.depth, set_integer),
     .scope = TAKES_STACK_SHAPE, .max = INT32_MAX},
    {"lines", 0, NULL, "Add file and line to each function.", FIELD(view.lines, set_flag),
     .scope = TAKES_LINES},
    {"sizes", 0, NULL, "Add a leaf for each size of block.", FIELD(view.sizes, set_flag),
     .scope = TAKES_STACK_SHAPE},
    {"types", 0, NULL, "Add a leaf for each type of object.", FIELD(view.types, set_flag),
     .scope = TAKES_STACK_SHAPE},
    {"by-process", 0, NULL, "Keep each process apart.", FIELD(view.by_process, set_flag),
     .scope = TAKES_STACK_SHAPE},

    {"full-names", 0, NULL, "Never shorten a name.", FIELD(view.full_names, set_flag),
     .scope = TAKES_TEXT_OUTPUT, .rank = 1},
    {"output", 0, "FILE", "Write to FILE.", FIELD(path, set_text), .scope = TAKES_TEXT_OUTPUT},
    {"help", 'h', NULL, "Describe the command.", FIELD(help, set_flag), .scope = TAKES_HELP},
    {0},
};
