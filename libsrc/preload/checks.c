/* Whether the library can serve a target, and if not, why. */
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "preload/doorbell.h"
#include "preload/outlook.h"
#include "preload/preload.h"

int preload_check_options(const struct capture_options *options, struct error *err)
{
    const char *option = options->kernel_kinds                                 ? "--kernel"
                         : options->allocators.count                           ? "--allocator"
                         : options->object                                     ? "-O"
                         : options->symbols_prefix && *options->symbols_prefix ? "--symbols-prefix"
                         : options->trace_calls                                ? "-t"
                                                                               : NULL;

    return option ? fail(err, "%s needs BPF", option) : 0;
}

int preload_check_process(struct tracker *tracker, const struct process *process, bool is_held,
                          struct error *err)
{
    struct doorbell_caller caller = {0};
    int status = is_held ? 0 : doorbell_find(&caller, process->pid, err);

    doorbell_leave(&caller);
    if (status || check_linked_allocators(tracker->binaries, process->image, err))
        return -1;
    if (tracker->binaries->options->source == SOURCE_AUTO &&
        image_hides_children(tracker->binaries, process->image))
        return fail(err, "%s is a Go program, whose children the library cannot follow",
                    process->image->name);
    return 0;
}

/* Beside this program, or where it was installed. */
static char *find_library(struct error *err)
{
    static const char *const folders[] = {".", "lib"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

    if (!program) {
        error_format(err, "cannot find this program's folder: %m");
        return NULL;
    }
    *strrchr(program, '/') = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *guess = xasprintf("%s/%s/" LIBRARY_NAME, program, folders[i]);
        AUTO_FREE char *path = realpath(guess, NULL);

        if (path && strpbrk(path, ": ")) {
            error_format(err, "%s cannot be preloaded from a path with a space or a colon", path);
            return NULL;
        }
        if (path)
            return TAKE(path);
    }
    error_format(err, LIBRARY_NAME " is neither in %s nor in %s/%s", program, program, folders[1]);
    return NULL;
}

/* By the modes of the file and its folders. Other groups and ACLs could only allow more. */
static bool can_read(const char *path, uid_t uid, gid_t gid)
{
    AUTO_FREE char *part = xstrdup(path);
    struct stat status;

    for (mode_t needed = S_IROTH; uid && uid != geteuid() && *part; needed = S_IXOTH) {
        if (stat(part, &status) || !(status.st_mode >> (status.st_uid == uid   ? 6
                                                        : status.st_gid == gid ? 3
                                                                               : 0) &
                                     needed))
            return false;
        *strrchr(part, '/') = '\0';
    }
    return true;
}

/* As execvp would. Gives an O_PATH descriptor, or -1. */
static int open_command(const char *command)
{
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    struct stat status;

    if (strchr(command, '/'))
        return access(command, X_OK) ? -1 : open(command, O_PATH | O_CLOEXEC);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", command);

        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return open(path, O_PATH | O_CLOEXEC);
    }
    return -1;
}

char *preload_check_command(const char *command, uid_t uid, gid_t gid, struct error *err)
{
    AUTO_FREE char *library = find_library(err);
    AUTO_CLOSE int place = open_command(command);
    enum outlook outlook = outlook_of_file(&place, &(struct runner){uid, gid, -1});
    struct stat status;
    bool exists = fstat(place, &status) == 0 && S_ISREG(status.st_mode) &&
                  status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);

    if (!library)
        return NULL;
    if (exists && outlook != OUTLOOK_SEEN)
        error_format(err, "%s %s", base_name(command), outlook_reason(outlook));
    else if (!can_read(library, uid, gid))
        error_format(err, "the user of --user cannot read %s", library);
    else if (getuid() != geteuid() || getgid() != getegid())
        error_format(err, "memscope runs setuid or setgid, so its commands ignore LD_PRELOAD");
    else
        return TAKE(library);
    return NULL;
}
