/*
 * A server whose processes, threads and plugins come and go for ever, while it holds a steady
 * amount itself. `turnover PLUGIN FORKS_PER_SECOND` prints how many of each it has had, every
 * second. Built with -DPLUGIN, it is that plugin.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

#ifdef PLUGIN

FRAME void *plugin_work(void)
{
    return malloc(307);
}

#else

enum {
    FORKS_PER_THREAD = 4,
    FORKS_PER_PLUGIN = 20
};

static void check(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static FRAME void load_model(void)
{
    USE(memset(malloc(5000011), 1, 5000011));
}

static FRAME void run_worker(void)
{
    pid_t child = fork();
    int status;

    if (!child) {
        USE(malloc(1009));
        _exit(0);
    }
    check(child > 0 && waitpid(child, &status, 0) == child && status == 0, "worker");
}

static FRAME void *handle_request(void *unused)
{
    free(malloc(211));
    return unused;
}

static void run_thread(void)
{
    pthread_t thread;

    check(!pthread_create(&thread, NULL, handle_request, NULL) && !pthread_join(thread, NULL),
          "thread");
}

/* Each copy has a name and a build id of its own, as a new release of the plugin would. */
static FRAME void run_plugin(const char *original, long number)
{
    static const char note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";
    static char image[1 << 20];
    char path[64];
    int from = open(original, O_RDONLY);
    ssize_t size = read(from, image, sizeof(image));
    char *found = size > 0 ? memmem(image, size, note, sizeof(note)) : NULL;

    check(found != NULL, original);
    memcpy(found + sizeof(note), &number, sizeof(number));
    snprintf(path, sizeof(path), "./plugin-%d-%ld.so", getpid(), number);
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);

    check(write(to, image, size) == size && !close(to) && !close(from), path);
    void *plugin = dlopen(path, RTLD_NOW);

    check(plugin != NULL, path);
    free(((void *(*)(void))dlsym(plugin, "plugin_work"))());
    usleep(5000);
    check(!dlclose(plugin) && !unlink(path), path);
}

int main(int argc, char **argv)
{
    long rate = argc == 3 ? atol(argv[2]) : 0;
    struct timespec next;

    check(rate > 0, "usage: turnover PLUGIN FORKS_PER_SECOND");
    load_model();
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long forks = 1;; forks++) {
        run_worker();
        if (forks % FORKS_PER_THREAD == 0)
            run_thread();
        if (forks % FORKS_PER_PLUGIN == 0)
            run_plugin(argv[1], forks);
        if (forks % rate == 0)
            dprintf(1, "churned %ld %ld %ld\n", forks, forks / FORKS_PER_THREAD,
                    forks / FORKS_PER_PLUGIN);
        next.tv_nsec += 1000000000 / rate;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

#endif
