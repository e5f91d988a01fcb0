#include "record_files.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/messages.h"
#include "profile/file/file.h"
#include "profile/moments.h"
#include "profile/series.h"

enum {
    /* A series has many files, and when it is read as one, each gives only a few moments. */
    PERIOD_MOMENTS = 17
};

static const char suffix[] = ".pb.gz";

void record_files_init(struct record_files *files, const char *output, uint32_t keep)
{
    struct stat folder;

    *files = (struct record_files){
        .in_folder = strcmp(output, "-") != 0 && !stat(output, &folder) && S_ISDIR(folder.st_mode),
        .keep = keep,
    };
    files->path = files->in_folder ? xasprintf("%s%smemscope%s", output,
                                               output[strlen(output) - 1] == '/' ? "" : "/", suffix)
                                   : xstrdup(output);
}

void record_files_deinit(struct record_files *files)
{
    vec_each (path, &files->kept)
        free(*path);
    vec_deinit(&files->kept);
    profile_destroy(files->unsaved);
    free(files->path);
}

/*
 * job.pb.gz becomes job-20300131T235959.250Z.pb.gz, so that names sort by time. That is the start
 * of a period, and the end of a profile that has all from the window's start.
 */
char *record_files_name(struct record_files *files, const struct profile *profile, bool is_dump)
{
    int64_t unix_ns = profile->start_unix_ns + (profile->is_period ? 0 : profile->duration_ns);
    size_t stem = strlen(files->path);
    struct tm utc;
    char date[32];

    /* No two files get one name, even if the clock is set back. */
    files->latest_ms = MAX(files->latest_ms + 1, unix_ns / (int64_t)NS_PER_MS);
    if (stem >= strlen(suffix) && strcmp(files->path + stem - strlen(suffix), suffix) == 0)
        stem -= strlen(suffix);
    strftime(date, sizeof(date), "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){files->latest_ms / 1000}, &utc));
    return xasprintf("%.*s-%s.%03dZ%s%s", (int)stem, files->path, date,
                     (int)(files->latest_ms % 1000), is_dump ? "-dump" : "", suffix);
}

/* Only what this run wrote is ever removed, and only once a newer file is in place. */
static void rotate(struct record_files *files, const char *newest)
{
    vec_push(&files->kept, xstrdup(newest));
    if (files->kept.count <= files->keep)
        return;
    char **oldest = files->kept.items;

    if (unlink(*oldest) && errno != ENOENT)
        say(stderr, "cannot remove %s: %m", *oldest);
    free(*oldest);
    memmove(oldest, oldest + 1, --files->kept.count * sizeof(*oldest));
}

void record_files_save(struct record_files *files, struct profile *profile, bool is_dump)
{
    AUTO_PROFILE struct profile *given = profile, *unsaved = TAKE(files->unsaved);
    AUTO_PROFILE struct profile *whole = unsaved ? series_join(unsaved, given) : TAKE(given);
    AUTO_FREE char *path = record_files_name(files, whole, is_dump);
    struct error err;

    if (whole->is_period && !is_dump)
        history_keep_moments(whole, PERIOD_MOMENTS);
    if (profile_save(whole, path, &err)) {
        say(stderr, "%s", err.message);
        if (whole->is_period)
            files->unsaved = TAKE(whole);
        return;
    }
    if (files->keep && !is_dump)
        rotate(files, path);
    print_line(stdout, "%s", path);
    flush_output(stdout, &err);
}
