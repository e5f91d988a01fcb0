/* The command `browse`: its event loop, and the refreshing of an open window. */
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "cli/busy.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "shell/handlers.h"
#include "views/browse/browse.h"

#define REFRESH_NS NS_PER_SECOND

/* A large window is refreshed less often, so that it takes one part of a CPU in so many. */
#define REFRESH_SHARE 4

/*
 * A snapshot that is taken on a thread, so that keys are answered meanwhile. The engine is that
 * thread's alone until it is joined.
 */
struct refresh {
    struct progress progress; /* first, so that is_wanted() finds the rest */
    pthread_t thread;
    bool is_running, is_last;
    atomic_bool is_done, is_cancelled;
    uint64_t started_ns, next_ns;
    struct profile *profile; /* with the catalog, the result; NULL after a failure */
    struct catalog *catalog;
    struct error err;
};

struct browsing {
    struct session *session;
    struct view_options options;
    struct profile *profile; /* the latest snapshot; NULL while the session's is shown */
    struct catalog *catalog;
    struct browser *browser;
    int wake;
    bool is_live;
    struct refresh refresh;
};

static bool is_wanted(struct progress *progress, const char *what UNUSED, size_t done UNUSED,
                      size_t total UNUSED)
{
    return !((struct refresh *)progress)->is_cancelled;
}

static void *take_snapshot(void *context)
{
    struct browsing *browsing = context;
    struct refresh *refresh = &browsing->refresh;
    struct snapshot_request request = {
        .source = true, .blocks = browsing->options.older_ns, .progress = &refresh->progress};

    refresh->profile = capture_snapshot(browsing->session->capture, &request, &refresh->err);
    if (refresh->profile && !refresh->is_cancelled)
        refresh->catalog = catalog_create(refresh->profile, &browsing->options, &refresh->err);
    refresh->is_done = true;
    wake_up(browsing->wake);
    return NULL;
}

static void set_live(struct browsing *browsing, bool is_live)
{
    browsing->is_live = is_live;
    browser_set_live(browsing->browser, is_live);
}

static void begin_refresh(struct browsing *browsing)
{
    struct refresh *refresh = &browsing->refresh;

    *refresh = (struct refresh){
        .progress = {is_wanted},
        .is_last = !window_is_open(capture_state(browsing->session->capture).window),
        .started_ns = monotonic_ns(),
    };
    refresh->is_running = thread_start(&refresh->thread, take_snapshot, browsing) == 0;
    if (refresh->is_running)
        return;
    browser_tell(browsing->browser, "Cannot refresh: %m");
    set_live(browsing, false);
}

/* A snapshot that was under way when the user paused is dropped. */
static void end_refresh(struct browsing *browsing)
{
    struct refresh *refresh = &browsing->refresh;

    pthread_join(refresh->thread, NULL);
    refresh->is_running = false;
    refresh->next_ns = refresh->started_ns +
                       MAX(REFRESH_NS, REFRESH_SHARE * (monotonic_ns() - refresh->started_ns));
    if (!refresh->catalog) {
        browser_tell(browsing->browser, "Cannot refresh: %s", refresh->err.message);
    } else if (!refresh->is_cancelled && !browser_is_paused(browsing->browser)) {
        browser_replace(browsing->browser, refresh->catalog);
        refresh->catalog = TAKE_LEAVING(browsing->catalog, refresh->catalog);
        refresh->profile = TAKE_LEAVING(browsing->profile, refresh->profile);
        set_live(browsing, !refresh->is_last);
        if (refresh->is_last)
            browser_tell(browsing->browser, "The window has closed; this is all of it.");
    }
    catalog_destroy(refresh->catalog);
    profile_destroy(refresh->profile);
}

/* Gives the time at which to call it again, unless `wake` is readable sooner. */
static uint64_t tend_refresh(struct browsing *browsing)
{
    struct refresh *refresh = &browsing->refresh;

    if (refresh->is_running && refresh->is_done)
        end_refresh(browsing);
    if (!browsing->is_live || refresh->is_running || browser_is_paused(browsing->browser))
        return NO_DEADLINE;
    if (monotonic_ns() < refresh->next_ns)
        return refresh->next_ns;
    begin_refresh(browsing);
    return NO_DEADLINE;
}

/* Each key is followed by a slice of work, so that the next one finds the rows that it expects. */
static void run_loop(struct browsing *browsing, int input)
{
    while (!interrupted()) {
        wake_clear(browsing->wake);
        int key = screen_read_key();

        if (key == PRESS_HANG_UP || (key != PRESS_NONE && !browser_press(browsing->browser, key)))
            return;
        uint64_t deadline_ns = tend_refresh(browsing);
        bool has_more = browser_work(browsing->browser);

        browser_draw(browsing->browser);
        if (key == PRESS_NONE && !has_more)
            await_event(browsing->wake, input, deadline_ns);
    }
}

static int show_catalog(struct browsing *browsing, FILE *in, struct error *err)
{
    AUTO_CLOSE int wake = browsing->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (wake < 0)
        return fail(err, "cannot make an eventfd: %m");
    fflush(browsing->session->out);
    if (screen_open(in, browsing->session->out, browsing->options.colour, wake, err) < 0)
        return -1;
    browsing->browser = browser_create(browsing->catalog, &browsing->options);
    browsing->refresh.next_ns = deadline_after(REFRESH_NS);
    set_live(browsing, browsing->is_live);
    run_loop(browsing, fileno(in));
    browsing->refresh.is_cancelled = true;
    screen_close();
    if (browsing->refresh.is_running)
        end_refresh(browsing);
    browser_destroy(browsing->browser);
    return 0;
}

static int read_catalog(struct browsing *browsing, struct error *err)
{
    struct session *session = browsing->session;
    struct view_options *options = &browsing->options;

    browsing->is_live = session->current && session->current == session->window &&
                        window_is_open(capture_state(session->capture).window);
    const struct profile *profile =
        session_profile(session, session->current, options->older_ns, err);

    if (!profile)
        return -1;
    if (!options->has_metric && profile->lacks & LACKS_LIVE)
        options->metric = METRIC_ALLOC;
    /* What is live now is the point of watching, however little it is at first. */
    options->has_metric |= browsing->is_live;
    AUTO_BUSY struct busy *busy UNUSED = busy_begin(session->messages, "working");

    browsing->catalog = catalog_create(profile, options, err);
    return browsing->catalog ? 0 : -1;
}

enum status run_browse(struct session *session, const struct call *call, struct error *err)
{
    struct browsing browsing = {.session = session, .options = call->view};
    /* Standard input may be a script, or the profile. */
    AUTO_FCLOSE FILE *tty = isatty(STDIN_FILENO) ? NULL : fopen("/dev/tty", "re");

    if (!isatty(fileno(session->out)) || (!tty && !isatty(STDIN_FILENO)))
        return refuse(err, "browse needs a terminal; use `report` for text, or run ssh with -t");
    terminal_style(session->out, &browsing.options);
    int failed = read_catalog(&browsing, err) ?: show_catalog(&browsing, tty ?: stdin, err);

    catalog_destroy(browsing.catalog);
    profile_destroy(browsing.profile);
    return status_of(failed);
}
