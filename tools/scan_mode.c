/* `memscope scan`: one look at a running process's heap. It needs no BPF and no window. */
#include "heap/scan.h"

#include "base/output.h"
#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "modes.h"
#include "shell/profile_file.h"
#include "views/views.h"

struct scan_arguments {
    struct target target;
    const char *output;
    uint64_t max_pause_ns;
    bool help;
};

enum {
    LISTED = 1,
    UNLISTED = 2, /* --help has it in another section */
};

#define FIELD(member, setter) OPTION_FIELD(struct scan_arguments, member), .set = (setter)

static const struct option_spec scan_options[] = {
    {"pid", 'p', "PID", "Scan this process. May repeat.", FIELD(target, add_pid), .scope = LISTED,
     .min = 1},
    {"output", 'o', "FILE", "Save the profile here too, for the other views.",
     FIELD(output, set_text), .scope = LISTED},
    {"max-pause", 0, "DURATION", "Give up if the target has been stopped this long (10s).",
     FIELD(max_pause_ns, set_duration), .scope = LISTED, .min = 1},
    {"help", 'h', NULL, "", FIELD(help, set_flag), .scope = UNLISTED},
    {0},
};

void print_scan_options(FILE *out)
{
    options_print(out, scan_options, LISTED);
}

static int parse(struct scan_arguments *arguments, char *const argv[], struct error *err)
{
    AUTO_OPTION_PARSER struct option_parser parser = {
        .table = scan_options, .scope = LISTED | UNLISTED, .settings = arguments};

    if (options_parse(&parser, argv, err))
        return -1;
    if (!arguments->help && (parser.operands.count || !arguments->target.pids.count))
        return fail(err, "scan takes a running process, as -p PID; to scan a command at its exit, "
                         "use record --scan -- COMMAND");
    return 0;
}

static int scan_and_show(const struct scan_arguments *arguments, struct error *err)
{
    struct view_options options = {.view = REPORT_OVERVIEW};
    /* A path that cannot be written is found out before the target is disturbed. */
    AUTO_OUTPUT struct output *trial =
        arguments->output ? output_open(arguments->output, err) : NULL;

    if (arguments->output && !trial)
        return -1;
    struct busy *busy = busy_begin(stderr, "scanning");
    AUTO_PROFILE struct profile *profile =
        scan_processes(arguments->target.pids.items, arguments->target.pids.count,
                       arguments->max_pause_ns, busy_progress(busy), err);

    busy_end(&busy);
    if (!profile || (trial && save_with_progress(profile, arguments->output, stderr, err)))
        return -1;
    FILE *out = arguments->output && strcmp(arguments->output, "-") == 0 ? stderr : stdout;

    terminal_style(out, &options);
    return view_report(out, profile, &options, err);
}

enum status run_scan_mode(char *const argv[], struct error *err)
{
    struct scan_arguments arguments = {.max_pause_ns = DEFAULT_MAX_PAUSE_NS};
    enum status status = STATUS_DONE;

    signals_catch();
    if (parse(&arguments, argv, err))
        status = STATUS_USAGE;
    else if (arguments.help)
        print_usage(stdout);
    else
        status = status_of(scan_and_show(&arguments, err));
    vec_deinit(&arguments.target.pids);
    return status ?: status_of(flush_output(stdout, err));
}
