#include "arguments.h"

#include <ctype.h>

#include "base/units.h"
#include "cli/messages.h"

static bool is_number(const char *word)
{
    word += strspn(word, " +-");
    return isdigit((unsigned char)*word) && !word[strspn(word, "0123456789_ ")];
}

/* In memleak, "--" may come before the interval and the count. */
static size_t count_own_operands(const struct arguments *arguments,
                                 const struct option_parser *parser)
{
    size_t own = parser->operands_before_dashes;

    if (arguments->mode == MODE_PERIODIC && own < parser->operands.count &&
        is_number(parser->operands.items[own]))
        return parser->operands.count;
    return own;
}

static int read_timing(struct arguments *arguments, char *const operands[], size_t count,
                       struct error *err)
{
    static const struct option_spec specs[] = {
        {"interval", .size = sizeof(int64_t), .max = INT64_MAX / NS_PER_SECOND},
        {"count", .size = sizeof(int64_t), .min = INT64_MIN, .max = INT64_MAX},
    };
    int64_t *fields[] = {&arguments->periodic.interval, &arguments->periodic.count};

    for (size_t i = 0; i < count; i++) {
        if (arguments->mode != MODE_PERIODIC || i >= ARRAY_SIZE(specs))
            return fail(err, "'%s' is not expected; put -- before a command to run", operands[i]);
        if (!isdigit((unsigned char)operands[i][strspn(operands[i], " +-")]))
            return fail(err,
                        "the %s '%s' is not a whole number; put record or a reading command "
                        "first, and -- before a command to run",
                        specs[i].name, operands[i]);
        if (set_integer(&specs[i], operands[i], fields[i], err)) {
            error_prefix(err, "the %s", specs[i].name);
            return -1;
        }
    }
    /* memleak looks at the count only after a report. */
    if (count == ARRAY_SIZE(specs) && arguments->periodic.count < 1)
        arguments->periodic.count = 1;
    return 0;
}

static int read_command(struct arguments *arguments, char *const argv[], struct error *err)
{
    struct target *target = &arguments->target;

    if (*argv && arguments->command_line)
        return fail(err, "give a command to run either with -c or after --, not both");
    if (*argv)
        target->argv = argv;
    if (arguments->command_line) {
        if (words_split(arguments->command_line, WORDS_PLAIN, &arguments->command, err)) {
            error_prefix(err, "-c");
            return -1;
        }
        if (!arguments->command.list.count)
            return fail(err, "-c: the command is empty");
        target->argv = arguments->command.list.items;
    }
    if (target->argv && target->pids.count) {
        if (arguments->mode != MODE_PERIODIC)
            return fail(err, "give either -p or a command to run, not both");
        say(stderr, "-p is ignored, since there is a command to run");
        target->pids.count = 0;
    }
    return 0;
}

static uint32_t kernel_kinds(const struct arguments *arguments)
{
    uint32_t usual = 1U << KIND_SLAB | 1U << KIND_PAGE, percpu = 1U << KIND_PERCPU;
    bool periodic = arguments->mode == MODE_PERIODIC;

    if (!arguments->kernel &&
        (target_is_named(&arguments->target) || !(periodic || arguments->percpu))) {
        if (arguments->percpu)
            say(stderr, "--percpu is ignored for a process; add --kernel to trace the kernel");
        return 0;
    }
    if (arguments->percpu)
        return percpu;
    return periodic ? usual : usual | percpu;
}

static int check_record(const struct arguments *arguments, struct error *err)
{
    const __auto_type record = &arguments->record;
    const char *several = record->every_ns ? "--every" : record->dump_above ? "--dump-above" : NULL;
    bool has_process = target_is_named(&arguments->target);

    if (!has_process && !arguments->capture.kernel_kinds)
        return fail(err, "record needs a target: -p PID, -- COMMAND or --kernel");
    if (!has_process && record->dump_above)
        return fail(err, "--dump-above is about a process's size; give -p PID or -- COMMAND");
    if (record->keep && !record->every_ns)
        return fail(err, "--keep needs --every");
    if (record->token_file && !record->listen)
        return fail(err, "--token-file needs --listen");
    if (several && !record->output)
        return fail(err, "with --listen, %s needs --output to name a folder", several);
    if (several && strcmp(record->output, "-") == 0)
        return fail(err, "%s writes several files, so --output cannot be -", several);
    return 0;
}

static int check_combination(const struct arguments *arguments, const struct option_parser *parser,
                             struct error *err)
{
    const struct capture_options *capture = &arguments->capture;

    vec_each (spec, &parser->given)
        if ((*spec)->scope == SCOPE_PERIODIC && arguments->mode != MODE_PERIODIC)
            return fail(err, "--%s is for periodic reports, and does not go with -i, -x or -e",
                        (*spec)->name);
    if (capture->sample_bytes && capture->sample_every > 1)
        return fail(err, "give either -s or --sample-bytes, not both");
    if (capture->scan && capture->kernel_kinds)
        return fail(err, "--scan is for a process's heap; name a process, and leave out --kernel");
    if (capture->scan && arguments->mode == MODE_PERIODIC)
        return fail(err, "periodic reports cannot show a scan; use record --scan, or scan -p PID");
    if (capture->scan && capture->lasts && !arguments->record.every_ns)
        return fail(err, "--scan with --listen or --dump-above needs --every, since scans are kept "
                         "until a period's file has them");
    if (capture->user && !arguments->target.argv &&
        (arguments->mode != MODE_SESSION || arguments->target.pids.count))
        return fail(err, "--user is for a launched command; give one with -c or after --");
    if (capture->python_objects && !arguments->target.argv &&
        (arguments->mode != MODE_SESSION || arguments->target.pids.count))
        return fail(err, "--python-objects is for a launched command; give one after --, or start "
                         "the process with PYTHONMALLOC=malloc");
    return arguments->mode == MODE_RECORD ? check_record(arguments, err) : 0;
}

/* As in memleak this is no error, but whoever forgot -p should learn of it. */
static void warn_of_unused_allocators(const struct capture_options *capture)
{
    if (capture->kernel_kinds &&
        (capture->object || capture->symbols_prefix || capture->allocators.count))
        say(stderr, "-O, --symbols-prefix and --allocator are ignored for the kernel; to trace a "
                    "process, name it and leave out --kernel");
}

/* memleak exits 1 for these, where other bad usage exits 2. */
static int check_as_memleak(const struct arguments *arguments, struct error *err)
{
    const char *sort = arguments->periodic.sort;

    if (strcmp(sort, "size") != 0 && strcmp(sort, "count") != 0)
        return fail(err, "--sort: '%s' is not a key; give size or count", sort);
    if (arguments->capture.min_size > arguments->capture.max_size)
        return fail(err, "the least size (-z) is above the greatest (-Z)");
    return 0;
}

static int interpret(struct arguments *arguments, const struct option_parser *parser,
                     char *const *end, struct error *err)
{
    if (arguments->session.interactive || arguments->session.sources.count)
        arguments->mode = MODE_SESSION;
    size_t own = count_own_operands(arguments, parser);

    if (read_timing(arguments, parser->operands.items, own, err) ||
        read_command(arguments, end - (parser->operands.count - own), err))
        return -1;
    if (arguments->periodic.older_ms < 0 ||
        (arguments->periodic.combined_only && !option_given(parser, "older")))
        arguments->periodic.older_ms = 0;
    if (!arguments->capture.sample_every)
        arguments->capture.sample_every = 1;
    arguments->capture.lasts =
        arguments->record.every_ns || arguments->record.listen || arguments->record.dump_above;
    if (arguments->record.listen && !option_given(parser, "output"))
        arguments->record.output = NULL;
    arguments->capture.as_memleak = arguments->mode == MODE_PERIODIC;
    arguments->capture.kernel_kinds = kernel_kinds(arguments);
    return check_combination(arguments, parser, err);
}

bool is_record(const char *word)
{
    return word && strcasecmp(word, "record") == 0;
}

enum status arguments_parse(struct arguments *arguments, char *const argv[], struct error *err)
{
    bool record = is_record(*argv);
    AUTO_OPTION_PARSER struct option_parser parser = {
        .table = program_options,
        .scope = ~(record ? SCOPE_PERIODIC | SCOPE_SESSION : SCOPE_RECORD),
        .settings = arguments,
        .operands_end_options = record,
    };
    char *const *end = argv;

    *arguments = (struct arguments){
        .mode = record ? MODE_RECORD : MODE_PERIODIC,
        .capture = CAPTURE_OPTIONS_DEFAULT,
        .periodic = {.interval = 5, .older_ms = 500, .top = 10, .sort = "size"},
        .record = {.output = "memscope.pb.gz"},
    };
    while (*end)
        end++;
    int failed = options_parse(&parser, argv + record, err);

    if (arguments->help || arguments->version)
        return STATUS_DONE;
    if (failed || interpret(arguments, &parser, end, err))
        return STATUS_USAGE;
    if (check_as_memleak(arguments, err))
        return STATUS_FAILED;
    warn_of_unused_allocators(&arguments->capture);
    return STATUS_DONE;
}

void arguments_deinit(struct arguments *arguments)
{
    vec_deinit(&arguments->target.pids);
    vec_deinit(&arguments->capture.allocators);
    vec_deinit(&arguments->session.sources);
    words_deinit(&arguments->command);
}
