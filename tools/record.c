/* `memscope record`: one window for its whole life, which it saves and serves. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/thread.h"
#include "base/units.h"
#include "cli/busy.h"
#include "cli/messages.h"
#include "cli/relay.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "modes.h"
#include "record_files.h"
#include "record_listen.h"
#include "shell/profile_file.h"
#include "views/model/numbers.h"
#include "views/views.h"

#define RESIDENT_CHECK_NS (50 * NS_PER_MS)

struct recorder {
    const struct arguments *arguments;
    struct capture *capture;
    struct record_files files; /* its path is NULL if nothing is to be saved */
    struct endpoint *endpoint;

    uint64_t end_ns, period_end_ns; /* or NO_DEADLINE */
    uint64_t dump_above;            /* the resident size at which the next dump is due, or 0 */
    int64_t window_unix_ns;         /* 0 before the first profile */
    uint64_t periods_ns;            /* the length of the periods that have ended */
    size_t losses_told;
};

/* A signal handler takes no context. Requests to the endpoint wake the loop in the same way. */
static int wake_fd = -1;
static volatile sig_atomic_t dump_is_asked;

static void ask_for_dump(int number UNUSED)
{
    int saved_errno = errno;

    dump_is_asked = true;
    wake_up(wake_fd);
    errno = saved_errno;
}

/* Better to learn of a mistyped folder now than after an hour's recording. */
static int check_writable(const char *path, struct error *err)
{
    struct stat file;

    if (*path && path[strlen(path) - 1] == '/' && stat(path, &file) && errno == ENOENT)
        return fail(err, "there is no folder %s; make it first, with mkdir -p", path);
    if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
        return 0;
    AUTO_OUTPUT struct output *output = output_open(path, err);

    if (output && output_is_terminal(output))
        return fail(err, "a profile is not text; give --output a file, or redirect it");
    return output ? 0 : -1;
}

static bool is_standard_output(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

/* A command that shared standard output with the profile would corrupt it. */
static int acquire(const struct recorder *recorder, struct error *err)
{
    const struct target *target = &recorder->arguments->target;

    if (!is_standard_output(recorder->files.path))
        return target_acquire(recorder->capture, target, false, err);
    AUTO_CLOSE int ours = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

    if (ours < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return fail(err, "cannot set standard output aside: %m");
    int failed = target_acquire(recorder->capture, target, false, err);

    dup2(ours, STDOUT_FILENO);
    return failed;
}

/* All that can be found wrong before the target is touched. */
static int prepare(struct recorder *recorder, struct error *err)
{
    const __auto_type options = &recorder->arguments->record;

    if (options->output) {
        record_files_init(&recorder->files, options->output, options->keep);
        if (check_writable(recorder->files.path, err))
            return -1;
    }
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return fail(err, "cannot make an eventfd: %m");
    if (!recorder->arguments->target.argv)
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask_for_dump, .sa_flags = SA_RESTART},
                  NULL);
    if (options->listen)
        recorder->endpoint = record_listen(options->listen, options->token_file, wake_fd, err);
    return options->listen && !recorder->endpoint ? -1 : 0;
}

static int begin(struct recorder *recorder, struct error *err)
{
    const struct arguments *arguments = recorder->arguments;
    struct capture *capture = recorder->capture;

    if (prepare(recorder, err) || acquire(recorder, err))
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
    recorder->period_end_ns = deadline_after(arguments->record.every_ns ?: NO_DEADLINE);
    recorder->dump_above = arguments->record.dump_above;
    if (arguments->target.argv)
        relay_start(capture_state(capture).pid, capture_command_fd(capture));
    if (interrupted())
        return fail(err, "interrupted");
    if (arguments->target.argv)
        return capture_run(capture, err);
    say(stderr, "recording; Ctrl+C ends it");
    return 0;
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

static struct profile *take_profile(struct recorder *recorder, struct snapshot_request request,
                                    struct error *err)
{
    struct profile *profile = capture_snapshot(recorder->capture, &request, err);

    if (!profile)
        return NULL;
    label(profile, recorder->arguments->record.service);
    recorder->window_unix_ns = recorder->window_unix_ns ?: profile->start_unix_ns;
    profile->window_unix_ns = recorder->window_unix_ns;
    if (profile->is_period) {
        profile->window_offset_ns = recorder->periods_ns;
        recorder->periods_ns += profile->duration_ns;
    }
    return profile;
}

static struct profile *take_for_endpoint(void *recorder, bool source, struct error *err)
{
    return take_profile(recorder, (struct snapshot_request){.source = source, .held = true}, err);
}

/*
 * In a series a dump ends a period too, so that no allocation is in two files. There is no list of
 * blocks: it is slow to read, and would make the files too large for the servers that take them.
 */
static int save_dated(struct recorder *recorder, bool is_dump, struct error *err)
{
    struct snapshot_request request = {
        .source = true, .ends_period = recorder->arguments->record.every_ns, .held = true};
    struct profile *profile = take_profile(recorder, request, err);

    if (!profile)
        return -1;
    if (profile->losses.count > recorder->losses_told)
        print_losses(profile, stderr);
    recorder->losses_told = MAX(recorder->losses_told, profile->losses.count);
    record_files_save(&recorder->files, profile, is_dump);
    /* What a burst has taken, malloc would keep for the weeks to come. */
    malloc_trim(0);
    return 0;
}

static bool dump_is_due(struct recorder *recorder, uint64_t resident)
{
    bool is_asked = __atomic_exchange_n(&dump_is_asked, false, __ATOMIC_RELAXED);

    if (recorder->dump_above && resident > recorder->dump_above) {
        say(stderr, "the resident size is %s; saving a profile", format_size(resident, false).text);
        recorder->dump_above = resident + resident / 4;
        return true;
    }
    if (is_asked && (!recorder->files.path || is_standard_output(recorder->files.path))) {
        say(stderr, "SIGUSR1 saves nothing, since --output names no file or folder");
        return false;
    }
    return is_asked;
}

/* Does what is due, and gives the time at which more will be. */
static uint64_t do_due_work(struct recorder *recorder, uint64_t resident)
{
    uint64_t every = recorder->arguments->record.every_ns, now = monotonic_ns();
    bool is_dump = dump_is_due(recorder, resident), period_is_over = now >= recorder->period_end_ns;
    struct error err;

    /* The time that saving takes must not add up over days. */
    if (period_is_over)
        recorder->period_end_ns = now + every - (now - recorder->period_end_ns) % every;
    if ((is_dump || period_is_over) && save_dated(recorder, is_dump, &err))
        say(stderr, "%s", err.message);
    uint64_t due = MIN(recorder->period_end_ns, recorder->end_ns);

    if (recorder->endpoint) {
        uint64_t request_due = endpoint_serve(recorder->endpoint, take_for_endpoint, recorder);

        due = MIN(due, request_due);
    }
    return recorder->dump_above ? MIN(due, now + RESIDENT_CHECK_NS) : due;
}

static void record_to_end(struct recorder *recorder)
{
    for (;;) {
        wake_clear(wake_fd);
        print_notices(recorder->capture, stderr);
        struct capture_state state = capture_state(recorder->capture);
        bool is_over =
            interrupted() || monotonic_ns() >= recorder->end_ns || state.target == TARGET_EXITED;

        /* Once the command is gone, or is about to be ended, signals are meant for us again. */
        if (is_over || state.ended.how != ENDED_UNKNOWN)
            relay_stop();
        if (is_over)
            return;
        await_event(capture_news_fd(recorder->capture), wake_fd,
                    do_due_work(recorder, state.resident_bytes));
    }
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

static int finish_whole(struct recorder *recorder, struct error *err)
{
    struct record_files *files = &recorder->files;
    struct busy *busy = busy_begin(stderr, "reading the window");
    struct snapshot_request request = {
        .source = true, .blocks = files->path, .progress = busy_progress(busy)};
    AUTO_PROFILE struct profile *profile = take_profile(recorder, request, err);
    struct error unsaved;

    busy_end(&busy);
    if (!profile)
        return -1;
    if (!files->path)
        return print_summary(profile, stdout, err);
    /* A service is started again after it was killed, and must not replace its last profile. */
    bool is_dated = files->in_folder && (recorder->dump_above || recorder->endpoint);
    AUTO_FREE char *path =
        is_dated ? record_files_name(files, profile, false) : xstrdup(files->path);
    /* Saving comes first, so that a closed pipe cannot cost the profile. */
    int save_failed = save_with_progress(profile, path, stderr, &unsaved);
    int failed = print_summary(profile, is_standard_output(path) ? stderr : stdout, err);

    if (save_failed)
        return fail(err, "%s", unsaved.message);
    if (!is_standard_output(path))
        say(stderr, "saved %s", path);
    return failed;
}

static int finish_series(struct recorder *recorder, struct error *err)
{
    recorder->losses_told = 0;
    if (save_dated(recorder, false, err))
        return -1;
    if (recorder->files.unsaved)
        return fail(err, "the last %s of the series could not be saved",
                    format_duration(recorder->files.unsaved->duration_ns).text);
    return 0;
}

static int record(struct recorder *recorder, struct error *err)
{
    record_to_end(recorder);
    struct busy *busy = recorder->arguments->capture.scan ? busy_begin(stderr, "scanning") : NULL;
    int failed = window_close(recorder->capture, NULL, err);

    busy_end(&busy);
    if (failed)
        return -1;
    print_notices(recorder->capture, stderr);
    return (recorder->arguments->record.every_ns ? finish_series : finish_whole)(recorder, err);
}

/* As a shell gives it. A command that still runs, and that we are about to end, counts as 0. */
static int command_status(struct capture *capture)
{
    struct capture_state state = capture_state(capture);
    struct profile_ending ended = state.launched ? state.ended : (struct profile_ending){0};

    return ended.how == ENDED_BY_SIGNAL ? 128 + ended.number : ended.number;
}

int run_record(const struct arguments *arguments, struct error *err)
{
    struct recorder recorder = {
        .arguments = arguments,
        .capture = capture_create(&arguments->capture),
    };
    int status = STATUS_FAILED;

    if (!begin(&recorder, err) && !record(&recorder, err)) {
        status = command_status(recorder.capture);
        *err->message = '\0';
    }
    relay_stop();
    endpoint_close(recorder.endpoint);
    target_release(recorder.capture, stderr);
    record_files_deinit(&recorder.files);
    return status;
}
