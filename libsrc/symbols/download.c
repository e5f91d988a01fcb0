/* libdebuginfod brings some thirty libraries with it, so it is loaded only when it is needed. */
#include "symbols/download.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_user_data)(void *client, void *data);
    void *(*get_user_data)(void *client);
    void (*set_progressfn)(void *client, int (*step)(void *client, long done, long total));
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
} debuginfod;

static bool load(void)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

#define BIND(name) (debuginfod.name = dlsym(library, "debuginfod_" #name))
    return library && BIND(begin) && BIND(end) && BIND(set_user_data) && BIND(get_user_data) &&
           BIND(set_progressfn) && BIND(find_debuginfo);
#undef BIND
}

static int on_progress(void *client, long done, long total)
{
    return !progress_step(debuginfod.get_user_data(client), "downloading debug info",
                          done > 0 ? done : 0, total > 0 ? total : 0);
}

int download_debug_file(const unsigned char *build_id, size_t size, struct progress *progress,
                        char **path)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    void *client = urls && *urls && load() ? debuginfod.begin() : NULL;

    if (!client)
        return -1;
    debuginfod.set_user_data(client, progress);
    debuginfod.set_progressfn(client, on_progress);
    int fd = debuginfod.find_debuginfo(client, build_id, size, path);

    debuginfod.end(client);
    if (fd < 0)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}
