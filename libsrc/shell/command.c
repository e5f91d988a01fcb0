/* From a line to a call. */
#include "shell/command.h"

#include <ctype.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/signals.h"
#include "shell/handlers.h"
#include "views/table/table.h"

/* Words from other tools, for which the nearest name would mislead. */
static const struct {
    const char *word, *meant;
} hints[] = {
    {"top", "report --view flat"}, {"leaks", "report"}, {"peak", "report --metric peak"},
    {"continue", "run"},           {"?", "help"},
};

const struct command *command_find(const char *word, struct error *err)
{
    struct match match = {.word = word};

    /* Matching takes microseconds, which add up in a long script. */
    for (const struct command *command = commands; command->name; command++)
        if (strcasecmp(word, command->name) == 0)
            return command;
    for (const struct command *command = commands; command->name; command++) {
        match_offer(&match, command->name, 0, command);
        if (command->alias && strncasecmp(word, command->alias, strlen(word)) == 0)
            match_offer(&match, command->alias, 1, command);
    }
    for (size_t i = 0; i < ARRAY_SIZE(hints) && !match.rivals; i++) {
        if (strcasecmp(word, hints[i].word) == 0) {
            error_format(err, "unknown command '%s'; try '%s'", word, hints[i].meant);
            return NULL;
        }
    }
    return match_result(&match, "command", err);
}

size_t command_operand_count(const struct command *command)
{
    size_t count = 0;

    while (count < MOST_OPERANDS && command->operands[count].value)
        count++;
    return count;
}

char *command_usage(const struct command *command, bool on_command_line)
{
    bool with_file = on_command_line && command->reading == READS_FILE;
    char *usage = xasprintf("%s%s", command->name, with_file ? " PROFILE" : "");

    for (size_t i = 0; i < command_operand_count(command); i++) {
        AUTO_FREE char *before = usage;

        usage = xasprintf(
            i < command->required ? "%s %s%s" : "%s [%s%s]", before, command->operands[i].value,
            command->syntax == SYNTAX_REPEATED || command->syntax == SYNTAX_ARGV ? "..." : "");
    }
    return usage;
}

static int refuse_usage(const struct call *call, const char *extra, struct error *err)
{
    AUTO_FREE char *usage = command_usage(call->command, call->saved_profile != NULL);
    const char *program = call->saved_profile ? "memscope " : "";
    const struct option_spec *first = call->command->operands;
    bool is_view = call->command->takes & TAKES_TEXT_OUTPUT;

    if (extra && is_view && *extra == '>')
        return fail(err, "'%.80s' is not expected; to write to a file, add --output FILE", extra);
    if (extra && is_view && call->command->reading == READS_FILE && !call->saved_profile)
        return fail(
            err, "'%.80s' is not expected; the form is: %s; to choose a profile, 'use %.80s' first",
            extra, usage, extra);
    if (extra)
        return fail(err, "'%.80s' is not expected; the form is: %s%s", extra, program, usage);
    if (first->choices.count) {
        AUTO_FREE char *all = choices_join(first->choices);

        return fail(err, "something is missing; the form is: %s%s, where %s is %s", program, usage,
                    first->value, all);
    }
    return fail(err, "something is missing; the form is: %s%s", program, usage);
}

static int set_operands(struct call *call, char *const operands[], size_t count, struct error *err)
{
    const struct command *command = call->command;
    size_t most = command_operand_count(command);

    if (count < command->required)
        return refuse_usage(call, NULL, err);
    if (count > most && command->syntax != SYNTAX_REPEATED)
        return refuse_usage(call, operands[most], err);
    for (size_t i = 0; i < count; i++) {
        const struct option_spec *spec = &command->operands[i < most ? i : most - 1];

        if (!*operands[i])
            return fail(err, "%s is empty", spec->value);
        if (spec->set(spec, operands[i], (char *)call + spec->offset, err))
            return -1;
    }
    return 0;
}

static int set_relation(struct call *call, char *const operands[], size_t count, struct error *err)
{
    static const char signs[] = "<=>!";
    AUTO_VEC VEC(char) spaced = {0};
    AUTO_WORDS struct words parts;

    for (size_t i = 0; i < count; i++) {
        for (const char *next = operands[i]; *next; next++) {
            if (next == operands[i] || !strchr(signs, *next) != !strchr(signs, next[-1]))
                vec_push(&spaced, ' ');
            vec_push(&spaced, *next);
        }
    }
    vec_push(&spaced, '\0');
    return words_split(spaced.items, WORDS_PLAIN, &parts, err)
               ?: set_operands(call, parts.list.items, parts.list.count, err);
}

/* The profile comes first, but `memscope table caller FILE` is as clear. */
static void take_saved_profile(struct call *call, struct option_parser *parser)
{
    char **operands = parser->operands.items;
    struct choices choices = call->command->operands[0].choices;
    struct error ignored;

    call->saved_profile = "";
    if (!parser->operands.count)
        return;
    size_t at = parser->operands.count > 1 && match_choice(operands[0], choices, &ignored) >= 0 &&
                access(operands[0], F_OK) != 0;

    call->saved_profile = operands[at];
    parser->operands.count--;
    memmove(operands + at, operands + at + 1, (parser->operands.count - at) * sizeof(*operands));
}

static int finish_view(struct call *call, const struct option_parser *parser, struct error *err)
{
    struct view_options *view = &call->view;

    view->focus = (struct text_list){call->focus.items, call->focus.count};
    view->ignore = (struct text_list){call->ignore.items, call->ignore.count};
    view->from = (struct text_list){call->from.items, call->from.count};
    view->skip = (struct text_list){call->skip.items, call->skip.count};
    view->suppress = (struct text_list){call->suppress.items, call->suppress.count};
    view->processes = (struct text_list){call->processes.items, call->processes.count};
    view->has_metric = option_given(parser, "metric");
    view->has_when = option_given(parser, "when");
    view->has_kind = option_given(parser, "kind");
    view->has_min_percent = option_given(parser, "min-percent");
    if (call->command->run == run_assert && budget_set_options(&call->budget, view, err))
        return -1;
    if (view->sort && table_check_sort(call->table, view->sort, err))
        return -1;
    return view_options_check(view, err);
}

static int parse_arguments(struct call *call, char *const argv[], bool with_file, struct error *err)
{
    const struct command *command = call->command;
    AUTO_OPTION_PARSER struct option_parser parser = {
        .table = command_options,
        .scope = command->takes | TAKES_HELP,
        .settings = call,
        .operands_end_options = command->syntax == SYNTAX_ARGV,
    };

    call->duration_ns = NO_DEADLINE;
    if (options_parse(&parser, argv, err))
        return -1;
    if (call->help)
        return 0;
    if (with_file)
        take_saved_profile(call, &parser);
    if (with_file && !*call->saved_profile)
        return refuse_usage(call, NULL, err);
    if (command->syntax == SYNTAX_ARGV && parser.operands.count) {
        call->target.argv = call->words.list.items + call->words.list.count - parser.operands.count;
        return 0;
    }
    __auto_type set = command->syntax == SYNTAX_RELATION ? set_relation : set_operands;

    if (set(call, parser.operands.items, parser.operands.count, err))
        return -1;
    return command->takes & TAKES_FILTERS ? finish_view(call, &parser, err) : 0;
}

static int parse_words(struct call *call, char *const argv[], bool with_file, struct error *err)
{
    if (parse_arguments(call, argv, with_file, err) == 0)
        return 0;
    error_prefix(err, "%s", call->command->name);
    return -1;
}

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static int parse_line(struct call *call, const char *line, struct error *err)
{
    static const char byte_order_mark[] = "\ufeff";

    *call = (struct call){0};
    /* Where files were joined, a byte order mark may begin any line. */
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    line = skip_spaces(line);
    if (!*line || *line == '#')
        return 0;
    size_t length = *line == '!' ? 1 : strcspn(line, " \t\r\n\v\f");
    AUTO_FREE char *word = xasprintf("%.*s", (int)length, line);
    const char *rest = skip_spaces(line + length);

    call->command = command_find(word, err);
    if (!call->command)
        return -1;
    if (call->command->syntax == SYNTAX_RAW) {
        call->raw = rest;
        return *rest ? 0 : refuse_usage(call, NULL, err);
    }
    if (words_split(rest, WORDS_COMMAND, &call->words, err))
        return -1;
    return parse_words(call, call->words.list.items, false, err);
}

int call_parse_line(struct call *call, const char *line, struct error *err)
{
    if (parse_line(call, line, err) == 0)
        return 0;
    /* It comes with text copied from a web page, and cannot be seen in the message. */
    if (strstr(line, "\u00a0"))
        error_prefix(err, "the line has a no-break space, so type it anew");
    return -1;
}

int call_parse_reading(struct call *call, char *const argv[], struct error *err)
{
    *call = (struct call){.command = command_find(*argv, err)};
    if (!call->command)
        return -1;
    if (call->command->reading == READS_NEVER)
        return fail(err, "'%s' is for the prompt (-i) and for scripts (-x, -e)",
                    call->command->name);
    return parse_words(call, argv + 1, call->command->reading == READS_FILE, err);
}

void call_deinit(struct call *call)
{
    words_deinit(&call->words);
    vec_deinit(&call->target.pids);
    vec_deinit(&call->focus);
    vec_deinit(&call->ignore);
    vec_deinit(&call->from);
    vec_deinit(&call->skip);
    vec_deinit(&call->suppress);
    vec_deinit(&call->processes);
}

static enum status dispatch(struct session *session, const struct call *call, struct error *err)
{
    if (call->help)
        return run_help(session, &(struct call){.name = call->command->name}, err);
    if (call->saved_profile && run_open(session, &(struct call){.path = call->saved_profile}, err))
        return STATUS_FAILED;
    return call->command->run(session, call, err);
}

enum status call_run(struct session *session, const struct call *call, struct error *err)
{
    struct error output_error;

    if (!call->command)
        return STATUS_DONE;
    print_notices(session->capture, session->messages);
    enum status status = dispatch(session, call, err);

    if (flush_output(session->out, &output_error) && status == STATUS_DONE) {
        *err = output_error;
        status = STATUS_FAILED;
    }
    print_notices(session->capture, session->messages);
    return status;
}
