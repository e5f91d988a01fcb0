#include "base/place.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    MAX_LINKS = 40
};

struct walk {
    char *path;       /* with the links so far spliced in */
    const char *rest; /* within `path` */
    uid_t strangers[MAX_LINKS];
    int links, stranger_count;
};

static int fail_with(int code, struct error *err)
{
    errno = code;
    return fail(err, "%m");
}

static int enter(struct place *place, int folder, struct error *err)
{
    struct statfs system;

    if (folder < 0)
        return fail(err, "%m");
    close_pointer(&place->folder);
    place->folder = folder;
    place->in_proc = fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    return 0;
}

static int follow_link(struct walk *walk, int link, uid_t owner, struct error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));

    if (length < 0)
        return fail(err, "%m");
    if (++walk->links > MAX_LINKS)
        return fail_with(ELOOP, err);
    if (owner != 0 && owner != geteuid())
        walk->strangers[walk->stranger_count++] = owner;
    char *path = xasprintf("%.*s%s", (int)length, target, walk->rest);

    free(walk->path);
    walk->rest = walk->path = path;
    return 0;
}

/* Takes the next name of the path. Returns 1 if that was the last. */
static int step(struct place *place, struct walk *walk, struct error *err)
{
    if (walk->rest == walk->path && *walk->path == '/' &&
        enter(place, open("/", O_PATH | O_CLOEXEC), err) < 0)
        return -1;
    walk->rest += strspn(walk->rest, "/");
    size_t length = strcspn(walk->rest, "/");

    if (!length || length > NAME_MAX)
        return fail_with(length ? ENAMETOOLONG : *walk->path ? EISDIR : ENOENT, err);
    *(char *)mempcpy(place->name, walk->rest, length) = '\0';
    walk->rest += length;

    /* Only the kernel can follow the links in /proc, and nobody can plant one there. */
    AUTO_CLOSE int entry =
        openat(place->folder, place->name, O_PATH | O_CLOEXEC | (place->in_proc ? 0 : O_NOFOLLOW));

    place->exists = entry >= 0 && fstat(entry, &place->status) == 0;
    if (!place->exists)
        return errno == ENOENT && !*walk->rest ? 1 : fail(err, "%m");
    if (S_ISLNK(place->status.st_mode))
        return follow_link(walk, entry, place->status.st_uid, err);
    return *walk->rest ? enter(place, TAKE_FD(entry), err) : 1;
}

static bool may_write(uid_t user, const struct place *place)
{
    struct stat folder;

    if (place->exists)
        return place->status.st_uid == user || (place->status.st_mode & S_IWOTH);
    return fstat(place->folder, &folder) == 0 &&
           (folder.st_uid == user || (folder.st_mode & S_IWOTH));
}

int place_find(struct place *place, const char *path, struct error *err)
{
    struct walk walk = {.path = xstrdup(path)};
    int result = 0;

    *place = (struct place){.folder = -1};
    walk.rest = walk.path;
    if (*path != '/')
        result = enter(place, open(".", O_PATH | O_CLOEXEC), err);
    while (result == 0)
        result = step(place, &walk, err);
    free(walk.path);
    if (result < 0)
        return -1;
    for (int i = 0; i < walk.stranger_count; i++) {
        if (!may_write(walk.strangers[i], place))
            return fail(err,
                        "a symbolic link of user %u leads to a place that is not that user's; "
                        "if you mean it, give the real path",
                        walk.strangers[i]);
    }
    return 0;
}
