/* Readline's callback interface lets us wait for keys and for the engine's news at once. */
#include "shell/prompt.h"

#include <fcntl.h>
#include <locale.h>
#include <pwd.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "shell/command.h"
#include "shell/complete.h"

enum {
    HISTORY_LINES = 1000
};

static const char prompt_text[] = "(memscope) ";
static const char needs_quoting[] = " \t'\"\\#";

/* Readline's callbacks take no context. */
static struct {
    struct session *session;
    struct completions completions;
    char *line;
    bool has_line;
} reading;

/*
 * Readline follows links, so the folder must be ours alone: neither that of the user who called
 * sudo, nor one like /tmp. NULL if there is none. The caller frees the path.
 */
static char *history_path(void)
{
    const char *home = getenv("HOME");
    struct stat folder;

    if (!home || stat(home, &folder) || folder.st_uid != geteuid()) {
        const struct passwd *user = getpwuid(geteuid());

        home = user ? user->pw_dir : NULL;
    }
    if (!home || stat(home, &folder) || folder.st_mode & S_IWOTH)
        return NULL;
    return xasprintf("%s/.memscope_history", home);
}

static void load_history(const char *path)
{
    /* append_history() does not create the file. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);

    if (fd < 0)
        return;
    history_truncate_file(path, HISTORY_LINES);
    read_history(path);
}

static void remember(const char *line, const char *path)
{
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);

    if (!line[strspn(line, " \t")] || (last && strcmp(last->line, line) == 0))
        return;
    add_history(line);
    if (path)
        append_history(1, path);
}

static char *next_completion(const char *prefix UNUSED, int asked_before UNUSED)
{
    __auto_type words = &reading.completions.words;

    if (!words->count)
        return NULL;
    /* Readline quotes only what it takes for a file's name. */
    if (strpbrk(*vec_last(words), needs_quoting))
        rl_filename_completion_desired = 1;
    return words->items[--words->count];
}

static char **complete_word(const char *prefix, int start, int end UNUSED)
{
    AUTO_FREE char *before = xasprintf("%.*s", start, rl_line_buffer);

    complete(reading.session, before, prefix, &reading.completions);
    rl_attempted_completion_over = !reading.completions.files;
    char **matches = rl_completion_matches(prefix, next_completion);

    completions_deinit(&reading.completions);
    return matches;
}

static void take_line(char *line)
{
    reading.line = line;
    reading.has_line = true;
    rl_callback_handler_remove();
}

static void set_up_readline(struct session *session, bool on_terminal)
{
    reading.session = session;
    setlocale(LC_CTYPE, "");
    stifle_history(HISTORY_LINES);
    rl_readline_name = "memscope";
    rl_outstream = on_terminal && !isatty(fileno(session->out)) ? session->messages : session->out;
    rl_change_environment = 0;
    rl_persistent_signal_handlers = 1;
    rl_inhibit_completion = !on_terminal;
    rl_attempted_completion_function = complete_word;
    rl_completer_word_break_characters = " \t=,";
    rl_completer_quote_characters = "'\"";
    rl_filename_quote_characters = needs_quoting;
    /* Pasted lines are then run one by one, as in a script. */
    rl_variable_bind("enable-bracketed-paste", "off");
}

/* Prints above the line that is being typed. */
static void announce_news(struct session *session)
{
    AUTO_FREE char *first = capture_next_notice(session->capture);

    if (!first)
        return;
    rl_clear_visible_line();
    fflush(rl_outstream);
    say(session->messages, "%s", first);
    print_notices(session->capture, session->messages);
    rl_forced_update_display();
}

static void handle_signals(void)
{
    bool suspends = rl_pending_signal() == SIGTSTP;

    rl_check_signals();
    if (suspends)
        rl_forced_update_display();
}

static void drop_line(void)
{
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_callback_handler_remove();
    rl_crlf();
    clear_interrupt();
    rl_callback_handler_install(prompt_text, take_line);
}

/* NULL at the end. The caller frees the line. */
static char *read_line(struct session *session)
{
    reading.has_line = false;
    rl_callback_handler_install(prompt_text, take_line);
    while (!reading.has_line && !told_to_end()) {
        /* A signal that readline catches just before the wait does not end it: hence the limit. */
        bool has_input = await_event(capture_news_fd(session->capture), STDIN_FILENO,
                                     deadline_after(NS_PER_SECOND));

        handle_signals();
        announce_news(session);
        if (interrupted() && !told_to_end())
            drop_line();
        else if (has_input)
            rl_callback_read_char();
    }
    rl_callback_handler_remove();
    return TAKE(reading.line);
}

static void run_line(struct session *session, const char *line, bool on_terminal)
{
    AUTO_CALL struct call call;
    struct error err;

    if (call_parse_line(&call, line, &err) == 0 && call_run(session, &call, &err) == STATUS_DONE)
        return;
    /* Leave the terminal's ^C on a line of its own. */
    if (interrupted() && on_terminal)
        fputc('\n', session->messages);
    if (*err.message)
        print_line(session->messages, "%s", err.message);
}

static void greet(struct session *session)
{
    struct capture_state state = capture_state(session->capture);

    if (session->entries.count)
        session_tell(session, "'report' shows the current profile; 'help' lists the commands.");
    else if (state.target == TARGET_HELD)
        session_tell(session, "Pid %d is held. Try 'start', 'run', 'wait' and 'report', or 'help'.",
                     state.pid);
    else if (state.target == TARGET_RUNNING || session->options->kernel_kinds)
        session_tell(session, "Try 'start', let the target work, 'stop' and 'report'; or 'help'.");
    else
        session_tell(session, "Try 'attach PID', 'launch PROGRAM' or 'open FILE', or 'help'.");
}

void prompt_run(struct session *session)
{
    bool on_terminal = isatty(STDIN_FILENO);
    AUTO_FREE char *history = on_terminal ? history_path() : NULL;

    session->at_prompt = session->may_page = on_terminal;
    set_up_readline(session, on_terminal);
    if (history)
        load_history(history);
    greet(session);
    while (!session->quitting) {
        clear_interrupt();
        AUTO_FREE char *line = read_line(session);

        if (!line) {
            fputs("quit\n", rl_outstream);
            break;
        }
        fflush(rl_outstream);
        remember(line, history);
        run_line(session, line, on_terminal);
    }
}
