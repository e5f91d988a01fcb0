/* churn CHILDREN THREADS PLUGINS PLUGIN-FILE STACKS: comes and goes, and keeps a known amount. */
#include "scenario.h"

#ifdef PLUGIN
FRAME void in_plugin(void)
{
    free(malloc(307));
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

FRAME void in_child(void)
{
    USE(malloc(101));
    USE(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

FRAME void *in_thread(void *unused)
{
    free(malloc(211));
    return unused;
}

FRAME void keeps(void)
{
    USE(malloc(7));
}

/* A copy is a file that memscope has never seen. */
static void load_copy(const char *plugin, int number)
{
    char name[32];

    snprintf(name, sizeof(name), "./plugin%d.so", number);
    int from = open(plugin, O_RDONLY), to = open(name, O_WRONLY | O_CREAT, 0700);

    sendfile(to, from, NULL, 1 << 20);
    close(from), close(to);

    void *handle = dlopen(name, RTLD_NOW);

    ((void (*)(void))dlsym(handle, "in_plugin"))();
    dlclose(handle);
}

/* Each number gives another stack. */
FRAME void branch(int number, int depth)
{
    if (!depth)
        free(malloc(13));
    else if (number & 1)
        branch(number / 2, depth - 1), signal(SIGUSR2, SIG_DFL);
    else
        branch(number / 2, depth - 1);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    for (int i = 0; argc > 5 && i < atoi(argv[1]); i++, wait(NULL), keeps())
        if (!fork())
            in_child(), _exit(0);
    for (int i = 0; i < atoi(argv[2]); i++, pthread_join(thread, NULL), usleep(50))
        pthread_create(&thread, NULL, in_thread, NULL);
    for (int i = 0; i < atoi(argv[3]); i++, usleep(1000))
        load_copy(argv[4], i);
    for (int i = 0; i < atoi(argv[5]); i++, usleep(1000))
        branch(i, 16);
    checkpoint("done\n");
    return 0;
}
#endif
