#include "shell/script.h"

#include <sys/stat.h>

#include "base/text_file.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "shell/handlers.h"

enum {
    MISTAKES_SHOWN = 10
};

/* Takes the text over, and gives the number of its lines. */
static unsigned add_part(struct script *script, const char *origin, unsigned first_line, char *text)
{
    size_t size = strlen(text) + 1;
    unsigned lines = 0;

    for (char *rest = text; strsep(&rest, "\n");)
        lines++;
    vec_push(&script->parts, {xstrdup(origin), first_line, text, size});
    return lines;
}

int script_add_file(struct script *script, const char *path, struct error *err)
{
    INTERRUPTIBLE;
    char *text = text_file_read(path, "commands", LIMIT_SCRIPT_BYTES, err);

    if (!text)
        return -1;
    add_part(script, path, 1, text);
    return 0;
}

void script_add_text(struct script *script, const char *text)
{
    script->given_lines +=
        add_part(script, "-e", script->given_lines + 1, text_unify_newlines(xstrdup(text)));
}

void script_deinit(struct script *script)
{
    vec_each (part, &script->parts) {
        free(part->origin);
        free(part->text);
    }
    vec_deinit(&script->parts);
}

struct line {
    const struct script_part *part;
    const char *text;
    unsigned number;
};

/* Begin with all zeros. */
static bool next_line(const struct script *script, struct line *line)
{
    if (line->part) {
        line->text += strlen(line->text) + 1;
        line->number++;
        if (line->text < line->part->text + line->part->size)
            return true;
    }
    if (!script->parts.count || line->part == vec_last(&script->parts))
        return false;
    line->part = line->part ? line->part + 1 : script->parts.items;
    line->text = line->part->text;
    line->number = line->part->first_line;
    return true;
}

static void complain(FILE *messages, const struct line *line, const struct error *err)
{
    if (*err->message)
        print_line(messages, "%s:%u: %s", line->part->origin, line->number, err->message);
}

static int check_depth(unsigned depth, const char *path, struct error *err)
{
    if (depth < LIMIT_SOURCE_DEPTH)
        return 0;
    return fail(err, "files source each other more than %d deep; does %s source itself?",
                LIMIT_SOURCE_DEPTH, path);
}

struct checker {
    FILE *messages;
    unsigned mistakes, depth, files;
    size_t bytes;
    bool after_shell; /* from here on, a file that is missing may yet be made */
    bool has_command, gave_up;
};

static void check_lines(struct checker *checker, const struct script *script);

static int check_limits(const struct checker *checker, const char *path, struct error *err)
{
    if (checker->bytes > LIMIT_SCRIPT_BYTES)
        return fail(err, "the sourced files add up to over %d MiB", LIMIT_SCRIPT_BYTES >> 20);
    if (checker->files > LIMIT_SOURCED_FILES)
        return fail(err, "files are sourced more than %d times", LIMIT_SOURCED_FILES);
    return check_depth(checker->depth, path, err);
}

static int check_sourced(struct checker *checker, const char *path, struct error *err)
{
    AUTO_SCRIPT struct script script = {0};
    struct stat file;

    /* A pipe can be read only once. */
    if (stat(path, &file) ? checker->after_shell : S_ISFIFO(file.st_mode))
        return 0;
    if (script_add_file(&script, path, err))
        return -1;
    checker->bytes += script.parts.items->size;
    checker->files++;
    if (check_limits(checker, path, err)) {
        checker->gave_up = true;
        return -1;
    }
    checker->depth++;
    check_lines(checker, &script);
    checker->depth--;
    return 0;
}

static int check_line(struct checker *checker, const char *text, struct error *err)
{
    AUTO_CALL struct call call;

    if (call_parse_line(&call, text, err))
        return -1;
    checker->has_command |= call.command != NULL;
    if (!call.command || call.help)
        return 0;
    checker->after_shell |= call.command->run == run_shell;
    return call.command->run == run_source ? check_sourced(checker, call.path, err) : 0;
}

static void check_lines(struct checker *checker, const struct script *script)
{
    struct error err;

    for (struct line line = {0}; !checker->gave_up && next_line(script, &line);) {
        if (check_line(checker, line.text, &err) == 0)
            continue;
        complain(checker->messages, &line, &err);
        checker->gave_up |= ++checker->mistakes == MISTAKES_SHOWN;
    }
}

bool script_check(const struct script *script, FILE *messages)
{
    struct checker checker = {.messages = messages};

    check_lines(&checker, script);
    if (script->parts.count && !checker.has_command && !checker.mistakes)
        say(messages, "%s holds no command", script->parts.items->origin);
    return !checker.mistakes;
}

enum status script_run(const struct script *script, struct session *session)
{
    for (struct line line = {0}; !session->quitting && next_line(script, &line);) {
        AUTO_CALL struct call call;
        struct error err;
        enum status status = STATUS_USAGE;

        if (call_parse_line(&call, line.text, &err) == 0)
            status = interrupted() && call.command ? refuse(&err, "interrupted")
                                                   : call_run(session, &call, &err);
        if (status != STATUS_DONE) {
            complain(session->messages, &line, &err);
            return status;
        }
    }
    return STATUS_DONE;
}

enum status run_source(struct session *session, const struct call *call, struct error *err)
{
    AUTO_SCRIPT struct script script = {0};
    bool at_prompt = session->at_prompt, may_page = session->may_page;

    if (check_depth(session->source_depth, call->path, err) ||
        script_add_file(&script, call->path, err))
        return interrupted() ? STATUS_FAILED : STATUS_USAGE;
    *err->message = '\0';
    if (!script_check(&script, session->messages))
        return STATUS_USAGE;
    session->at_prompt = session->may_page = false;
    session->source_depth++;
    enum status status = script_run(&script, session);

    session->source_depth--;
    session->at_prompt = at_prompt;
    session->may_page = may_page;
    return status;
}
