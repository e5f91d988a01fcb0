/* The table of commands, in the order of `help`. */
#include "base/units.h"
#include "shell/handlers.h"

static int set_limit(const struct option_spec *spec UNUSED, const char *text, void *field,
                     struct error *err)
{
    uint64_t amount;

    if (parse_size(text + (*text == '-' || *text == '+'), &amount, err))
        return -1;
    *(int64_t *)field = *text == '-' ? -(int64_t)amount : (int64_t)amount;
    return 0;
}

static int set_topic(const struct option_spec *spec, const char *text, void *field,
                     struct error *err)
{
    return command_find(text, err) ? set_text(spec, text, field, err) : -1;
}

static int set_script(const struct option_spec *spec, const char *text, void *field,
                      struct error *err)
{
    if (strcmp(text, "-") == 0)
        return fail(err, "it needs a file; -x - reads standard input");
    return set_text(spec, text, field, err);
}

#define OPERAND(word, member, setter, ...)                                                         \
    {                                                                                              \
        .value = (word), OPTION_FIELD(struct call, member), .set = (setter), __VA_ARGS__           \
    }
#define TAKES_SELECTION (TAKES_METRIC | TAKES_FILTERS)
#define TAKES_STACKS (TAKES_SELECTION | TAKES_LINES | TAKES_STACK_SHAPE)

const struct command commands[] = {
    {
        .name = "attach",
        .run = run_attach_or_launch,
        .summary = "Choose a running process as the target.",
        .details = "It has no probes, and runs at its own speed, until 'start'. Give several pids, "
                   "or attach again, to trace several processes at once.",
        .example = "attach 181",
        .operands = {OPERAND("PID", target, add_pid, .min = 1)},
        .required = 1,
        .syntax = SYNTAX_REPEATED,
    },
    {
        .name = "launch",
        .run = run_attach_or_launch,
        .summary = "Start a program, and hold it until 'run'.",
        .details = "Open a window before 'run' to see its very first allocation. The program is "
                   "ended when memscope ends, unless you 'detach' first.",
        .example = "launch ./job --input 'big file.csv'",
        .operands = {{.value = "PROGRAM"}},
        .required = 1,
        .syntax = SYNTAX_ARGV,
    },
    {
        .name = "run",
        .run = run_run,
        .summary = "Release a launched program.",
        .details = "It returns at once. For an attached process it does nothing, so one script "
                   "serves both.",
        .example = "run",
    },
    {
        .name = "detach",
        .run = run_detach,
        .summary = "Let go of the target, which runs on.",
        .details = "An open window is closed first. All windows and marks are kept.",
        .example = "detach",
    },
    {
        .name = "start",
        .run = run_start,
        .summary = "Open a window: begin to record.",
        .details = "The window is recording when the command returns, and becomes the current "
                   "profile. Without a name it is window1, window2 and so on.",
        .example = "start request --at handle_request",
        .operands = {OPERAND("NAME", name, set_text)},
        .takes = TAKES_AT | TAKES_POINTERS,
    },
    {
        .name = "settle",
        .run = run_settle,
        .summary = "Record no new blocks, but go on subtracting frees.",
        .details = "Use it after an action whose memory is freed later, by a timer or a cache. "
                   "What is still live at 'stop' has leaked.",
        .example = "settle --at request_done",
        .takes = TAKES_AT,
    },
    {
        .name = "stop",
        .run = run_stop,
        .summary = "Close the window, and remove the probes.",
        .details = "The target's exit closes the window too, and 'stop' is then no error.",
        .example = "stop --at sqlite3_close",
        .takes = TAKES_AT,
    },
    {
        .name = "mark",
        .run = run_mark,
        .summary = "Keep a snapshot of the open window.",
        .details = "The window stays open and current. Look at a mark with 'use' or 'diff'.",
        .example = "mark warm",
        .operands = {OPERAND("NAME", name, set_text)},
        .required = 1,
    },
    {
        .name = "scan",
        .run = run_scan,
        .summary = "Read the whole heap: leaks, holders, what is resident.",
        .details = "It stops the target for a moment, and becomes the current profile. It needs no "
                   "window; the blocks of an open one have their stacks, and the others stand "
                   "under [untraced]. Without a name it is scan1, scan2 and so on.",
        .example = "scan warm",
        .operands = {OPERAND("NAME", name, set_text)},
    },
    {
        .name = "wait",
        .run = run_wait,
        .summary = "Wait until the window closes or the target exits.",
        .details = "With no window open or armed, it waits for the exit. It gives up after "
                   "DURATION, which is an error only with --success.",
        .example = "wait 30s",
        .operands = {OPERAND("DURATION", duration_ns, set_duration)},
        .takes = TAKES_SUCCESS,
    },
    {
        .name = "sleep",
        .run = run_sleep,
        .summary = "Let time pass.",
        .details = "A duration takes ms, s, m or h; a bare number is seconds.",
        .example = "sleep 1.5s",
        .operands = {OPERAND("DURATION", duration_ns, set_duration)},
        .required = 1,
    },
    {
        .name = "shell",
        .alias = "!",
        .run = run_shell,
        .summary = "Run a line with sh, and wait for it.",
        .details = "The rest of the line goes to sh -c as it is typed. A status other than 0 is a "
                   "failure. '!' is short for it.",
        .example = "shell curl -s localhost:8080/search?q=x >/dev/null",
        .operands = {{.value = "LINE"}},
        .required = 1,
        .syntax = SYNTAX_RAW,
    },
    {
        .name = "report",
        .run = run_report,
        .summary = "Show a summary, and the tree of who holds memory.",
        .details = "The tree runs from the top down, largest first. The callers view turns it "
                   "over, flat has a line for each function, and stacks lists whole stacks. Of a "
                   "scan, holders goes from each root down through what it keeps alive, and "
                   "overview says why the process is so large.",
        .example = "report --metric peak --sizes",
        .takes = TAKES_STACKS | TAKES_REPORT | TAKES_TEXT_OUTPUT,
        .reading = READS_FILE,
    },
    {
        .name = "browse",
        .run = run_browse,
        .summary = "Walk through the tree, full-screen.",
        .details = "It opens unfolded along the largest path, and follows an open window. The keys "
                   "are on the screen; ? explains them, and q leaves.",
        .example = "browse --metric peak --own",
        .takes = TAKES_SELECTION | TAKES_LINES,
        .reading = READS_FILE,
    },
    {
        .name = "table",
        .run = run_table,
        .summary = "Show totals by call site, size, type and more.",
        .details = "WHAT is caller (by call site), alloc (by address), size, type, lifetime, "
                   "thread or process; of a scan, also resident (the parts of the resident size) "
                   "or holder (what each root keeps alive).",
        .example = "table caller --sort net --line 10",
        .operands = {OPERAND("WHAT", table, set_choice, .choices = CHOICES(table_type_names))},
        .required = 1,
        .takes = TAKES_SELECTION | TAKES_LINES | TAKES_TABLE | TAKES_TEXT_OUTPUT,
        .reading = READS_FILE,
    },
    {
        .name = "layout",
        .run = run_layout,
        .summary = "Show a type's members, and what padding wastes.",
        .details = "TYPE is one that 'table type' lists.",
        .example = "layout Particle",
        .operands = {OPERAND("TYPE", name, set_text)},
        .required = 1,
        .takes = TAKES_SELECTION | TAKES_TEXT_OUTPUT,
        .reading = READS_FILE,
    },
    {
        .name = "diff",
        .run = run_diff,
        .summary = "Show AFTER minus BEFORE, and make that current.",
        .details = "Each is a window, a mark or a saved profile. The values are signed.",
        .example = "diff warm later",
        .operands = {OPERAND("BEFORE", name, set_text), OPERAND("AFTER", other_name, set_text)},
        .required = 2,
        .takes = TAKES_STACKS | TAKES_REPORT | TAKES_TEXT_OUTPUT,
        .reading = READS_OPERANDS,
    },
    {
        .name = "assert",
        .run = run_assert,
        .summary = "Check a total against a budget.",
        .details = "METRIC is one that --metric takes, or resident-peak. OP is <, <=, ==, >= or >. "
                   "VALUE takes K, M and G, as powers of 1024. It passes only on proof: not after "
                   "a loss that could change the total, nor within the margin of sampling. Under a "
                   "filter, peak is the most that the chosen stacks held at any time. A failure "
                   "ends a script with status 3.",
        .example = "assert peak <= 64M",
        .operands = {OPERAND("METRIC", budget.subject, set_choice,
                             .choices = CHOICES_EXTENDED(budget_subject_names, METRIC_LEAKED)),
                     OPERAND("OP", budget.comparison, set_choice,
                             .choices = CHOICES(comparison_names)),
                     OPERAND("VALUE", budget.limit, set_limit)},
        .required = 3,
        .syntax = SYNTAX_RELATION,
        .takes = TAKES_FILTERS,
        .reading = READS_FILE,
    },
    {
        .name = "export",
        .run = run_export,
        .summary = "Write a flame graph, a page, or data for tools.",
        .details = "FORMAT is folded (one stack a line), svg (a flame graph), html (a report to "
                   "click through) or json. A FILE of - is standard output.",
        .example = "export svg peak.svg --metric peak",
        .operands = {OPERAND("FORMAT", format, set_choice, .choices = CHOICES(export_format_names)),
                     OPERAND("FILE", path, set_text)},
        .required = 2,
        .takes = TAKES_STACKS,
        .reading = READS_FILE,
    },
    {
        .name = "save",
        .run = run_save,
        .summary = "Save the current profile.",
        .details = "The file is a gzipped pprof profile with all that the views need. Reading it "
                   "takes neither root nor the program.",
        .example = "save job.pb.gz",
        .operands = {OPERAND("FILE", path, set_text)},
        .required = 1,
        .reading = READS_FILE,
    },
    {
        .name = "open",
        .run = run_open,
        .summary = "Read a saved profile, and make it current.",
        .details = "It reads other tools' pprof heap profiles too. 'memscope open FILE' goes on "
                   "to the prompt.",
        .example = "open job.pb.gz",
        .operands = {OPERAND("FILE", path, set_text)},
        .required = 1,
        .reading = READS_OPERANDS,
    },
    {
        .name = "list",
        .run = run_list,
        .summary = "List the windows, marks, files and diffs.",
        .details = "A star marks the current profile, which the views show.",
        .example = "list",
        .reading = READS_FILE,
    },
    {
        .name = "use",
        .run = run_use,
        .summary = "Choose the current profile.",
        .details = "PROFILE is a name from 'list'. It stays current until the next 'use', "
                   "'start', 'open' or 'diff'.",
        .example = "use warm",
        .operands = {OPERAND("PROFILE", name, set_text)},
        .required = 1,
    },
    {
        .name = "status",
        .run = run_status,
        .summary = "Show the target, probes, tables and losses.",
        .details = "It names the allocators that were found, and says how full each table is.",
        .example = "status",
    },
    {
        .name = "source",
        .run = run_source,
        .summary = "Run the commands in a file.",
        .details = "The file is checked whole before any of it runs, and stops at its first "
                   "failure.",
        .example = "source one-request.memscope",
        .operands = {OPERAND("FILE", path, set_script)},
        .required = 1,
    },
    {
        .name = "help",
        .run = run_help,
        .summary = "List the commands, or describe one.",
        .details = "Commands, options and most values may be cut short, in any letter case.",
        .example = "help report",
        .operands = {OPERAND("COMMAND", name, set_topic)},
        .reading = READS_OPERANDS,
    },
    {
        .name = "quit",
        .alias = "exit",
        .run = run_quit,
        .summary = "End memscope, as Ctrl+D does.",
        .details = "A launched program is ended, and an attached one is left as it was. What was "
                   "not saved is gone.",
        .example = "quit",
    },
    {0},
};
