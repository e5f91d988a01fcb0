#include "heap/dump/epoll.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "process/procfs.h"

static void read_watched(struct dump *dump, const char *descriptor)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fdinfo/%s", dump->space.tid, descriptor);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[256];
    uint64_t data;

    while (file && fgets(line, sizeof(line), file))
        if (sscanf(line, "tfd: %*d events: %*x data: %" SCNx64, &data) == 1)
            vec_push(&dump->outside_pointers, {data & ARCH_POINTER_MASK, HELD_BY_EPOLL});
}

void epoll_find_pointers(struct dump *dump, struct scan_limits *limits)
{
    static const char epoll[] = "anon_inode:[eventpoll]";
    int fd = proc_open(dump->space.tid, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    char link[sizeof(epoll)];
    struct error too_late; /* the next read says so */

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (limits_check_time(limits, "reading the target's descriptors", 0, 0, &too_late))
            break;
        if (readlinkat(fd, entry->d_name, link, sizeof(link)) == (ssize_t)strlen(epoll) &&
            memcmp(link, epoll, strlen(epoll)) == 0)
            read_watched(dump, entry->d_name);
    }
    if (folder)
        closedir(folder);
}
