#include "ebpf/uprobes/tracefs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    LOCK_ATTEMPTS = 500,
    LOCK_PAUSE_US = 10000
};

int tracefs_open(void)
{
    if (access("/sys/kernel/tracing/events", X_OK) == 0)
        return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);

    AUTO_CLOSE int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

char *tracefs_read(int tracefs, const char *path)
{
    int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *text = NULL;
    size_t size;

    return file && getdelim(&text, &size, '\0', file) > 0 ? TAKE(text) : NULL;
}

int tracefs_lock_uprobes(int tracefs)
{
    /* Never O_TRUNC, which would clear everyone's probes. */
    int fd = openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);

    /* A run that was stopped with the lock must not stop the others. */
    for (int i = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && i < LOCK_ATTEMPTS; i++)
        usleep(LOCK_PAUSE_US);
    return fd;
}

void tracefs_sweep(int tracefs)
{
    AUTO_FREE char *list = tracefs_read(tracefs, "uprobe_events");
    char *rest = list;

    if (!list || !strstr(list, ":" TRACEFS_GROUP "/"))
        return;
    AUTO_CLOSE int fd = tracefs_lock_uprobes(tracefs);

    /* The kernel refuses to remove one that is in use. */
    for (char *line; fd >= 0 && (line = strsep(&rest, "\n"));)
        if (*line && !strncmp(line + 1, ":" TRACEFS_GROUP "/", strlen(TRACEFS_GROUP) + 2))
            dprintf(fd, "-%.*s\n", (int)strcspn(line + 1, " "), line + 1);
}
