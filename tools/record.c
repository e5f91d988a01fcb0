/* `memscope record`: one window, or a series of them, saved. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/output.h"
#include "base/units.h"
#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/relay.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "modes.h"
#include "profile/file/file.h"
#include "shell/profile_file.h"
#include "views/model/numbers.h"
#include "views/views.h"

static const char suffix[] = ".pb.gz";

struct recorder {
    const struct arguments *arguments;
    struct capture *capture;
    char *path;       /* of the one profile; a series adds a time to it */
    uint64_t end_ns;  /* of the whole recording */
    VEC(char *) kept; /* with --keep: the series so far, oldest first */
    size_t unsaved;
    uint64_t longest_gap_ns; /* between two windows, of those that were announced */
};

static char *choose_path(const char *output)
{
    struct stat folder;

    if (strcmp(output, "-") == 0 || stat(output, &folder) || !S_ISDIR(folder.st_mode))
        return xstrdup(output);
    return xasprintf("%s%smemscope%s", output, output[strlen(output) - 1] == '/' ? "" : "/",
                     suffix);
}

/* job.pb.gz becomes job-20300131T235959.250Z.pb.gz, so that names sort by time. */
static char *dated_path(const char *path, int64_t unix_ns)
{
    size_t stem = strlen(path);
    time_t seconds = unix_ns / NS_PER_SECOND;
    struct tm utc;
    char date[32];

    if (stem >= strlen(suffix) && strcmp(path + stem - strlen(suffix), suffix) == 0)
        stem -= strlen(suffix);
    strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
    return xasprintf("%.*s-%s.%03dZ%s", (int)stem, path, date,
                     (int)(unix_ns % NS_PER_SECOND / NS_PER_MS), suffix);
}

/* Better to learn of a mistyped folder now than after an hour's recording. */
static int check_writable(const struct recorder *recorder, struct error *err)
{
    struct stat file;

    if (*recorder->path && recorder->path[strlen(recorder->path) - 1] == '/' &&
        stat(recorder->path, &file) && errno == ENOENT)
        return fail(err, "there is no folder %s; make it first, with mkdir -p", recorder->path);
    if (stat(recorder->path, &file) == 0 && S_ISFIFO(file.st_mode))
        return 0;
    AUTO_OUTPUT struct output *output = output_open(recorder->path, err);

    if (output && output_is_terminal(output))
        return fail(err, "a profile is not text; give --output a file, or redirect it");
    return output ? 0 : -1;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* A command that shared standard output with the profile would corrupt it. */
static int acquire(const struct recorder *recorder, struct error *err)
{
    const struct target *target = &recorder->arguments->target;

    if (!is_standard_output(recorder->path))
        return target_acquire(recorder->capture, target, false, err);
    AUTO_CLOSE int ours = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

    if (ours < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return fail(err, "cannot set standard output aside: %m");
    int failed = target_acquire(recorder->capture, target, false, err);

    dup2(ours, STDOUT_FILENO);
    return failed;
}

static int begin(struct recorder *recorder, struct error *err)
{
    const struct arguments *arguments = recorder->arguments;
    struct capture *capture = recorder->capture;

    if (check_writable(recorder, err) || acquire(recorder, err))
        return -1;
    /* Only now, so that the command inherits just the signals that we inherited as ignored. */
    signals_catch();
    struct busy *busy = busy_begin(stderr, "placing the probes");
    int failed = capture_start(capture, NULL, false, err);

    busy_end(&busy);
    if (failed)
        return -1;
    if (arguments->capture.verbose)
        capture_print_status(capture, stderr);
    recorder->end_ns = deadline_after(arguments->record.duration_ns ?: NO_DEADLINE);
    if (arguments->target.argv)
        relay_start(capture_state(capture).pid, capture_command_fd(capture));
    if (interrupted())
        return fail(err, "interrupted");
    if (arguments->target.argv)
        return capture_run(capture, err);
    say(stderr, "recording; Ctrl+C ends it");
    return 0;
}

static bool is_over(const struct recorder *recorder)
{
    return interrupted() || monotonic_ns() >= recorder->end_ns ||
           capture_state(recorder->capture).target == TARGET_EXITED;
}

static void record_until(const struct recorder *recorder, uint64_t deadline)
{
    if (deadline > recorder->end_ns)
        deadline = recorder->end_ns;
    /* Once the command is gone, or is about to be ended, signals are meant for us again. */
    if (target_await(recorder->capture, AWAIT_COMMAND, deadline, stderr) || is_over(recorder))
        relay_stop();
    target_await(recorder->capture, AWAIT_EXIT, deadline, stderr);
}

/* By default the service is the program that the first target ran last, after any wrapper. */
static void label(struct profile *profile, const char *service)
{
    vec_each (process, &profile->processes)
        if (process->pid == profile->processes.items->pid)
            profile->service = process->name;
    if (service)
        profile->service = profile_intern(profile, service);
}

static struct profile *close_window(const struct recorder *recorder, struct error *err)
{
    const struct arguments *arguments = recorder->arguments;
    bool series = arguments->record.every_ns;

    if (window_close(recorder->capture, NULL, err))
        return NULL;
    print_notices(recorder->capture, stderr);
    AUTO_BUSY struct busy *busy = series ? NULL : busy_begin(stderr, "reading the window");
    /* The list of blocks would make a series' files too large for the servers that take them. */
    struct snapshot_request request = {.source = true,
                                       .blocks = !series,
                                       .held = series,
                                       .progress = busy ? busy_progress(busy) : NULL};
    struct profile *profile = capture_snapshot(recorder->capture, &request, err);

    if (profile)
        label(profile, arguments->record.service);
    return profile;
}

static int print_summary(const struct profile *profile, FILE *out, struct error *err)
{
    struct metrics total = profile_total(profile);
    struct view_options options = {.metric = metric_of_interest(&total)};

    if (total.leaked.count)
        options.metric = METRIC_LEAKED;
    terminal_style(out, &options);
    return view_report(out, profile, &options, err) ?: flush_output(out, err);
}

static int record_one(struct recorder *recorder, struct error *err)
{
    bool to_output = is_standard_output(recorder->path);
    struct error unsaved;

    record_until(recorder, NO_DEADLINE);
    AUTO_PROFILE struct profile *profile = close_window(recorder, err);

    if (!profile)
        return -1;
    /* Saving comes first, so that a closed pipe cannot cost the profile. */
    int save_failed = save_with_progress(profile, recorder->path, stderr, &unsaved);
    int failed = print_summary(profile, to_output ? stderr : stdout, err);

    if (save_failed)
        return fail(err, "%s", unsaved.message);
    if (!to_output)
        say(stderr, "saved %s", recorder->path);
    return failed;
}

/* Only what this run wrote is ever removed. */
static void rotate(struct recorder *recorder, const char *newest)
{
    char **oldest;

    vec_push(&recorder->kept, xstrdup(newest));
    if (recorder->kept.count <= recorder->arguments->record.keep)
        return;
    oldest = recorder->kept.items;
    if (unlink(*oldest) && errno != ENOENT)
        say(stderr, "cannot remove %s: %m", *oldest);
    free(*oldest);
    memmove(oldest, oldest + 1, --recorder->kept.count * sizeof(*oldest));
}

/* A disk that is full for a while must not end a recording that runs for days. */
static void save_in_series(struct recorder *recorder, const struct profile *profile)
{
    AUTO_FREE char *path = dated_path(recorder->path, profile->start_unix_ns);
    struct error err;

    print_losses(profile, stderr);
    if (profile_save(profile, path, &err)) {
        say(stderr, "%s", err.message);
        recorder->unsaved++;
        return;
    }
    if (recorder->arguments->record.keep)
        rotate(recorder, path);
    print_line(stdout, "%s", path);
    flush_output(stdout, &err);
}

/* Said for the first gap, and again only for a much longer one. */
static void announce_gap(struct recorder *recorder, uint64_t gap_ns)
{
    if (gap_ns <= 2 * recorder->longest_gap_ns)
        return;
    recorder->longest_gap_ns = gap_ns;
    say(stderr, "up to %s between two profiles went unrecorded; a longer --every misses less",
        format_duration(gap_ns).text);
}

static int record_series(struct recorder *recorder, struct error *err)
{
    uint64_t every = recorder->arguments->record.every_ns, origin = monotonic_ns();

    for (bool last = false; !last;) {
        /* The time spent between windows must not add up over days. */
        record_until(recorder, deadline_after(every - (monotonic_ns() - origin) % every));
        uint64_t closing = monotonic_ns();
        AUTO_PROFILE struct profile *profile = close_window(recorder, err);
        int failed = 0;

        if (!profile)
            return -1;
        /* The next window opens before this one is saved, to keep the gap short. */
        capture_discard(recorder->capture);
        last = is_over(recorder);
        if (!last)
            failed = capture_start(recorder->capture, NULL, false, err);
        if (!last && !failed)
            announce_gap(recorder, monotonic_ns() - closing);
        else /* it may have exited since the window closed */
            profile->ended = capture_state(recorder->capture).ended;
        save_in_series(recorder, profile);
        if (failed && !is_over(recorder))
            return -1;
        last |= failed != 0;
    }
    if (recorder->unsaved)
        return fail(err, "%zu of the profiles could not be saved", recorder->unsaved);
    return 0;
}

static int record(struct recorder *recorder, struct error *err)
{
    if (!(recorder->arguments->record.every_ns ? record_series : record_one)(recorder, err))
        return 0;
    /* A recording that breaks down is no reason to end a service. */
    if (recorder->arguments->target.argv && !is_over(recorder)) {
        say(stderr, "%s", err->message);
        record_until(recorder, NO_DEADLINE);
        return fail(err, "the recording ended before the command did");
    }
    return -1;
}

/* As a shell gives it. A command that still runs, and that we are about to end, counts as 0. */
static int command_status(struct capture *capture)
{
    struct profile_ending ended = capture_state(capture).ended;

    return ended.how == ENDED_BY_SIGNAL ? 128 + ended.number : ended.number;
}

int run_record(const struct arguments *arguments, struct error *err)
{
    struct recorder recorder = {
        .arguments = arguments,
        .capture = capture_create(&arguments->capture),
        .path = choose_path(arguments->record.output),
    };
    int status = STATUS_FAILED;

    if (!begin(&recorder, err) && !record(&recorder, err)) {
        status = command_status(recorder.capture);
        *err->message = '\0';
    }
    relay_stop();
    target_release(recorder.capture, stderr);
    vec_each (path, &recorder.kept)
        free(*path);
    vec_deinit(&recorder.kept);
    free(recorder.path);
    return status;
}
