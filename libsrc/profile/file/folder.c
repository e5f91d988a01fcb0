#include "profile/file/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/units.h"
#include "profile/file/file.h"
#include "profile/series.h"

/* Two windows' starts are read from the clock apart, so they may seem to overlap by a little. */
#define OVERLAP_TOLERANCE_NS (100 * NS_PER_MS)

struct listed_file {
    char *path;
    struct series_part part;
    bool can_join;
};

typedef VEC(struct listed_file) file_list;

static void file_list_deinit(file_list *files)
{
    vec_each (file, files)
        free(file->path);
    vec_deinit(files);
}

/* `record --keep` may remove a file at any time. */
static bool has_gone(const char *path)
{
    return stat(path, &(struct stat){0}) && errno == ENOENT;
}

static int list_file(const char *path, file_list *files, struct error *err)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return 0;
    AUTO_PROFILE struct profile *profile = profile_open(path, err);

    if (!profile)
        return has_gone(path) ? 0 : -1;
    /* What pprof merged, or a scrape, does not say which time its allocations are from. */
    vec_push(files, {xstrdup(path), series_part_of(profile),
                     !profile->is_diff && !(profile->lacks & LACKS_LIFETIMES)});
    return 0;
}

static int list_files(const char *folder, file_list *files, struct error *err)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    DIR *entries = opendir(folder);
    int failed = 0;

    if (!entries)
        return fail(err, "cannot open %s: %m", folder);
    for (const struct dirent *entry; !failed && (entry = readdir(entries));) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder, slash, entry->d_name);

        if (fnmatch("*.pb.gz", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0)
            failed = list_file(path, files, err);
    }
    closedir(entries);
    return failed;
}

static int by_start_then_longest(const void *left, const void *right)
{
    const struct listed_file *a = left, *b = right;

    return COMPARE(a->part.start_unix_ns, b->part.start_unix_ns)
               ?: COMPARE(b->part.duration_ns, a->part.duration_ns) ?: strcmp(a->path, b->path);
}

/* A dump or a mark has all from its window's start, so a later one of that window replaces it. */
static bool is_replaced_by(const struct series_part *part, const struct series_part *other)
{
    uint64_t apart = (uint64_t)part->start_unix_ns - other->start_unix_ns;

    return part->pid == other->pid && apart <= (part->window ? 0 : NS_PER_MS) &&
           (!part->window || part->duration_ns == other->duration_ns || !part->is_period);
}

/* Leaves out the files that others replace, and refuses those that do not make a series. */
static int choose_files(file_list *files, struct error *err)
{
    size_t kept = 0;

    vec_sort(files, by_start_then_longest);
    vec_each (file, files) {
        struct listed_file *before = kept ? &files->items[kept - 1] : NULL;
        struct listed_file next = TAKE_LEAVING(*file, (struct listed_file){0});

        if (!before || !is_replaced_by(&next.part, &before->part)) {
            files->items[kept++] = next;
            continue;
        }
        if (next.part.duration_ns > before->part.duration_ns)
            next = TAKE_LEAVING(*before, next);
        free(next.path);
    }
    files->count = kept;
    for (const struct listed_file *file = files->items; kept > 1 && file < files->items + kept;
         file++) {
        if (!file->can_join)
            return fail(err, "%s is no period of a recording; move it out of the folder",
                        file->path);
        if (file > files->items &&
            file[-1].part.duration_ns > OVERLAP_TOLERANCE_NS + ((uint64_t)file->part.start_unix_ns -
                                                                file[-1].part.start_unix_ns))
            return fail(err,
                        "%s and %s were recorded at the same time; keep each series in a folder of "
                        "its own",
                        file[-1].path, file->path);
    }
    return 0;
}

static int add_file(struct series *series, size_t index, const char *path, struct error *err)
{
    AUTO_PROFILE struct profile *part = profile_open(path, err);

    if (!part)
        return has_gone(path) ? 0 : -1;
    if (series_add(series, index, part, err) == 0)
        return 0;
    error_prefix(err, "cannot add %s to the series", path);
    return -1;
}

struct profile *folder_open(const char *path, struct error *err)
{
    CLEANUP(file_list_deinit) file_list files = {0};
    AUTO_VEC VEC(struct series_part) parts = {0};
    int failed = 0;

    if (list_files(path, &files, err) || choose_files(&files, err))
        return NULL;
    if (files.count == 1)
        return profile_open(files.items->path, err);
    vec_each (file, &files)
        vec_push(&parts, file->part);
    struct series *series = series_create(parts.items, parts.count);

    for (size_t i = 0; !failed && i < files.count; i++)
        failed = add_file(series, i, files.items[i].path, err);
    AUTO_PROFILE struct profile *joined = series_finish(series);

    if (!failed && !joined)
        error_format(err, "the folder %s has no profiles, named *.pb.gz; name a file", path);
    return failed ? NULL : TAKE(joined);
}
