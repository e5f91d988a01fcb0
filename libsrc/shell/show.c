/* The commands that look at the current profile. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "shell/draft.h"
#include "shell/handlers.h"
#include "views/views.h"
#include "views/web/web.h"

const char *const export_format_names[] = {"folded", "svg", "html", "json"};

struct canvas {
    FILE *out, *warnings;
    const struct profile *profile;
    struct view_options options;
};

typedef int draw_function(const struct canvas *canvas, const struct call *call, struct error *err);

/* For a terminal the text is gathered first, so that neither progress nor warnings cut into it. */
static int draw_on_terminal(struct session *session, struct canvas *canvas, draw_function *draw,
                            const struct call *call, struct draft *draft, struct error *err)
{
    AUTO_BUSY struct busy *busy UNUSED = busy_begin(session->messages, "working");

    canvas->out = draft->stream;
    terminal_style(session->out, &canvas->options);
    if (draw(canvas, call, err))
        return -1;
    return interrupted() ? fail(err, "interrupted") : 0;
}

static int check_not_input(const struct session *session, const char *path, struct error *err)
{
    struct stat output, input;

    if (stat(path, &output) || !S_ISREG(output.st_mode))
        return 0;
    vec_each (known, &session->inputs)
        if (stat(*known, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return fail(err, "writing %s would destroy the profile %s; name another file", path,
                        *known);
    return 0;
}

static int draw_in_file(struct session *session, struct canvas *canvas, draw_function *draw,
                        const struct call *call, struct error *err)
{
    INTERRUPTIBLE;
    AUTO_OUTPUT struct output *output = output_open(call->path, err);
    AUTO_BUSY struct busy *busy UNUSED = NULL;

    if (!output)
        return -1;
    if (!output_is_terminal(output))
        busy = busy_begin(session->messages, "writing");
    canvas->out = output_stream(output);
    return draw(canvas, call, err) ?: output_commit(output, err);
}

static const char never_released[] = "the target has never been released; 'run' does that";

static bool shows_held_target(const struct session *session)
{
    return session->current == session->window &&
           capture_state(session->capture).target == TARGET_HELD;
}

static enum status show(struct session *session, const struct call *call, draw_function *draw,
                        bool needs_blocks, struct error *err)
{
    bool to_file = call->path && strcmp(call->path, "-") != 0;
    AUTO_DRAFT struct draft text, warnings;

    draft_init(&text);
    draft_init(&warnings);
    struct canvas canvas = {
        .out = session->out,
        .warnings = warnings.stream,
        .profile =
            session_profile(session, session->current, needs_blocks || call->view.older_ns, err),
        .options = call->view,
    };
    int failed = -1;

    /* The profiles of Java and .NET have only what was allocated. */
    if (canvas.profile && !call->view.has_metric && canvas.profile->lacks & LACKS_LIVE)
        canvas.options.metric = METRIC_ALLOC;
    if (canvas.profile && to_file)
        failed = check_not_input(session, call->path, err)
                     ?: draw_in_file(session, &canvas, draw, call, err);
    else if (canvas.profile && isatty(fileno(session->out)))
        failed = draw_on_terminal(session, &canvas, draw, call, &text, err);
    else if (canvas.profile)
        failed = draw(&canvas, call, err);
    if (failed)
        return STATUS_FAILED;
    draft_show(&text, session);
    draft_write(&warnings, session->messages);
    if (shows_held_target(session))
        say(session->messages, "warning: %s", never_released);
    if (to_file)
        session_tell(session, "Wrote %s.", call->path);
    return STATUS_DONE;
}

static int draw_report(const struct canvas *canvas, const struct call *call UNUSED,
                       struct error *err)
{
    return view_report(canvas->out, canvas->profile, &canvas->options, err);
}

enum status run_report(struct session *session, const struct call *call, struct error *err)
{
    return show(session, call, draw_report, false, err);
}

static int draw_table(const struct canvas *canvas, const struct call *call, struct error *err)
{
    return view_table(canvas->out, canvas->warnings, canvas->profile, call->table, &canvas->options,
                      err);
}

enum status run_table(struct session *session, const struct call *call, struct error *err)
{
    return show(session, call, draw_table, call->table == TABLE_ALLOC, err);
}

static int draw_layout(const struct canvas *canvas, const struct call *call, struct error *err)
{
    return view_layout(canvas->out, canvas->profile, call->name, &canvas->options, err);
}

enum status run_layout(struct session *session, const struct call *call, struct error *err)
{
    return show(session, call, draw_layout, false, err);
}

static int draw_export(const struct canvas *canvas, const struct call *call, struct error *err)
{
    static __typeof__(view_folded) *const views[EXPORT_FORMAT_COUNT] = {
        [EXPORT_FOLDED] = view_folded,
        [EXPORT_SVG] = view_svg,
        [EXPORT_HTML] = view_html,
        [EXPORT_JSON] = view_json,
    };

    return views[call->format](canvas->out, canvas->warnings, canvas->profile, &canvas->options,
                               err);
}

enum status run_export(struct session *session, const struct call *call, struct error *err)
{
    return show(session, call, draw_export, false, err);
}

enum status run_assert(struct session *session, const struct call *call, struct error *err)
{
    bool is_open = session->current == session->window &&
                   window_is_open(capture_state(session->capture).window);
    const struct profile *profile =
        session_profile(session, session->current, call->view.older_ns, err);
    const struct budget *budget = &call->budget;
    AUTO_FREE char *finding = NULL;
    int proved =
        profile ? budget_check(budget, profile, &call->view, session->messages, &finding, err) : -1;

    if (proved < 0)
        return STATUS_FAILED;
    if (shows_held_target(session)) {
        error_format(err, "assert has nothing to check: %s", never_released);
        return STATUS_ASSERTION;
    }
    if (is_open && !session->at_prompt)
        say(session->messages,
            "warning: window '%s' is still open, so this checks it as it stands; 'wait' or 'stop' "
            "first to check all of it",
            session->window->name);
    if (!proved) {
        error_format(err, "assert %s %s %" PRId64 " failed: %s",
                     budget_subject_names[budget->subject], comparison_names[budget->comparison],
                     budget->limit, finding);
        return STATUS_ASSERTION;
    }
    session_tell(session, "It holds: %s.", finding);
    return STATUS_DONE;
}
