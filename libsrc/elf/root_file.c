#include "elf/root_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

static int resolve(int root_fd, const char *path, int flags)
{
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return root_fd < 0 ? open(path, flags)
                       : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int root_file_open(int root_fd, const char *path, bool follow)
{
    /* O_PATH first, because merely opening a device can do harm. */
    AUTO_CLOSE int place = resolve(root_fd, path, O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW));
    struct stat status;
    struct statfs system;

    if (place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
        fstatfs(place, &system) || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC)
        return -1;
    AUTO_FREE char *again = xasprintf("/proc/self/fd/%d", place);

    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
