#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/place.h"
#include "base/units.h"

struct output {
    char *path;
    struct place place;
    int fd;
    FILE *stream;
    int failure;     /* the errno of the first write that failed */
    bool replaces;   /* `fd` is a draft, which the commit renames */
    char *temporary; /* the draft's name, while it has one */
};

static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct output *output = cookie;

    for (size_t done = 0; done < size && !output->failure;) {
        ssize_t written = write(output->fd, bytes + done, size - done);

        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    return output->failure ? 0 : (ssize_t)size;
}

/* A copy shares the offset, so what is written lands in order with our other output. */
static int share(int fd)
{
    fflush(stdout);
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int open_in_place(const struct place *place)
{
    struct error ignored;
    struct stat ours;
    int64_t fd;

    if (!place->in_proc)
        return openat(place->folder, place->name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (parse_integer(place->name, 0, INT_MAX, &fd, &ignored) == 0 && fstat(fd, &ours) == 0 &&
        ours.st_dev == place->status.st_dev && ours.st_ino == place->status.st_ino)
        return share(fd);
    return openat(place->folder, place->name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

static char *temporary_name(void)
{
    return xasprintf(".memscope-%016" PRIx64, hash_number(monotonic_ns()) ^ getpid());
}

/* A draft with no name leaves nothing behind in a crash, but it takes /proc to give it one. */
static int open_draft(struct output *output)
{
    const struct place *place = &output->place;
    int fd = -1;

    if (place->exists && faccessat(place->folder, place->name, W_OK, AT_EACCESS) < 0)
        return -1;
    output->replaces = true;
    if (access("/proc/self/fd", X_OK) == 0)
        fd = openat(place->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *name = temporary_name();

    fd = openat(place->folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        output->temporary = TAKE(name);
    return fd;
}

static int open_descriptor(struct output *output, const char *path, struct error *err)
{
    const struct place *place = &output->place;

    if (strcmp(path, "-") == 0)
        output->fd = share(STDOUT_FILENO);
    else if (place_find(&output->place, path, err) < 0)
        return -1;
    else if (place->exists && (place->in_proc || !S_ISREG(place->status.st_mode)))
        output->fd = open_in_place(place);
    else
        output->fd = open_draft(output);
    if (output->fd >= 0)
        output->stream = fopencookie(output, "w", (cookie_io_functions_t){.write = write_all});
    return output->stream ? 0 : fail(err, "%m");
}

struct output *output_open(const char *path, struct error *err)
{
    AUTO_OUTPUT struct output *output = xcalloc(1, sizeof(*output));

    output->path = xstrdup(strcmp(path, "-") == 0 ? "to standard output" : path);
    output->fd = output->place.folder = -1;
    if (open_descriptor(output, path, err) < 0) {
        error_prefix(err, "cannot write %s", output->path);
        return NULL;
    }
    return TAKE(output);
}

FILE *output_stream(struct output *output)
{
    return output->stream;
}

bool output_is_terminal(const struct output *output)
{
    return isatty(output->fd);
}

/* -1, which tells chown to change nothing, if we do not run under sudo. */
static uint32_t sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    struct error ignored;
    int64_t id;

    if (geteuid() != 0 || !text || parse_integer(text, 0, UINT32_MAX, &id, &ignored) < 0)
        return -1;
    return id;
}

void give_to_sudo_user(int fd)
{
    (void)!fchownat(fd, "", sudo_id("SUDO_UID"), sudo_id("SUDO_GID"), AT_EMPTY_PATH);
}

/* Some file systems have neither modes nor owners, and the data matters more than both. */
static void hand_over(const struct output *output)
{
    const struct place *place = &output->place;
    uid_t caller = sudo_id("SUDO_UID");
    mode_t mask = umask(077);
    bool is_own =
        place->exists && (place->status.st_uid == caller || place->status.st_uid == geteuid());

    umask(mask);
    fchmod(output->fd, is_own ? place->status.st_mode & 0777 : 0666 & ~mask);
    give_to_sudo_user(output->fd);
}

static int replace(struct output *output)
{
    const struct place *place = &output->place;

    if (fsync(output->fd) < 0 && errno != EINVAL)
        return -1;
    if (!output->temporary) {
        AUTO_FREE char *draft = xasprintf("/proc/self/fd/%d", output->fd);
        AUTO_FREE char *name = temporary_name();

        if (linkat(AT_FDCWD, draft, place->folder, name, AT_SYMLINK_FOLLOW) < 0)
            return -1;
        output->temporary = TAKE(name);
    }
    hand_over(output);
    if (renameat(place->folder, output->temporary, place->folder, place->name) < 0)
        return -1;
    free(TAKE(output->temporary));
    return 0;
}

int output_commit(struct output *output, struct error *err)
{
    fflush(output->stream);
    errno = output->failure;
    if (output->failure || (output->replaces && replace(output) < 0))
        return fail(err, "cannot write %s: %m", output->path);
    return 0;
}

void output_destroy_pointer(struct output **pointer)
{
    struct output *output = *pointer;

    if (!output)
        return;
    output->failure = ECANCELED; /* so that closing the stream writes no more */
    fclose_pointer(&output->stream);
    if (output->temporary)
        unlinkat(output->place.folder, output->temporary, 0);
    close_pointer(&output->fd);
    close_pointer(&output->place.folder);
    free(output->temporary);
    free(output->path);
    free(output);
}
