/* The modes that run commands: the prompt, scripts, and one command on a saved profile. */
#include "cli/signals.h"
#include "modes.h"
#include "shell/command.h"
#include "shell/prompt.h"
#include "shell/script.h"

static int gather_script(const struct arguments *arguments, struct script *script,
                         struct error *err)
{
    vec_each (source, &arguments->session.sources) {
        if (!source->is_file)
            script_add_text(script, source->text);
        else if (script_add_file(script, source->text, err))
            return -1;
    }
    return 0;
}

static enum status drive(struct session *session, const struct arguments *arguments,
                         const struct script *script, struct error *err)
{
    if (target_acquire(session->capture, &arguments->target, session->interactive, err))
        return STATUS_FAILED;
    enum status status = script_run(script, session);

    if (!session->interactive || session->quitting || told_to_end())
        return status;
    prompt_run(session);
    return STATUS_DONE;
}

enum status run_session(const struct arguments *arguments, struct error *err)
{
    AUTO_SCRIPT struct script script = {0};

    if (gather_script(arguments, &script, err) || !script_check(&script, stderr))
        return STATUS_USAGE;
    signals_catch();
    struct session *session = session_create(&arguments->capture, stdout, stderr);

    session->interactive = arguments->session.interactive;
    enum status status = drive(session, arguments, &script, err);

    session_destroy(session);
    return status;
}

enum status run_reading(char *const argv[], struct error *err)
{
    const struct capture_options options = CAPTURE_OPTIONS_DEFAULT;
    AUTO_CALL struct call call;

    if (call_parse_reading(&call, argv, err)) {
        if (!call.command) {
            struct error cause = *err;

            error_format(err, "%s (to trace a program, put -- or record before it)", cause.message);
        }
        return STATUS_USAGE;
    }
    signals_catch();
    struct session *session = session_create(&options, stdout, stderr);

    session->may_page = true;
    enum status status = call_run(session, &call, err);

    session->interactive = strcmp(call.command->name, "open") == 0 && !call.help;
    if (status == STATUS_DONE && session->interactive)
        prompt_run(session);
    session_destroy(session);
    return status;
}
