#include "process/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/thread.h"
#include "process/procfs.h"

struct errand {
    int namespace;
    int (*function)(void *context);
    void *context;
    int result, error;
};

static void *run_errand(void *context)
{
    struct errand *errand = context;

    errand->result = setns(errand->namespace, 0) ? -1 : errand->function(errand->context);
    errand->error = errno;
    return NULL;
}

int in_namespace(pid_t pid, const char *kind, int (*function)(void *context), void *context)
{
    AUTO_FREE char *file = xasprintf("ns/%s", kind), *own = xasprintf("/proc/self/%s", file);
    AUTO_CLOSE int namespace = proc_open(proc_live_thread(pid), file, O_RDONLY);
    struct errand errand = {namespace, function, .context = context};
    struct stat theirs, ours;
    pthread_t thread;

    if (stat(own, &ours))
        return function(context); /* this kernel has no such namespaces */
    if (namespace < 0 || fstat(namespace, &theirs))
        return -1;
    if (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino)
        return function(context);
    if (thread_start(&thread, run_errand, &errand))
        return -1;
    pthread_join(thread, NULL);
    errno = errand.error;
    return errand.result;
}
