/*
 * holds_loader dlmopen|dlclose PLUGIN: starts a thread while another holds the loader's lock on its
 * list of modules. The loader allocates for a new thread, and needs no such lock for that.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t held, done;

static int hold(struct dl_phdr_info *info, size_t size, void *context)
{
    sem_post(&held);
    return !sem_wait(&done);
}

static void *iterate(void *unused)
{
    dl_iterate_phdr(hold, NULL);
    return unused;
}

static void *unload(void *plugin)
{
    if (plugin)
        dlclose(plugin);
    return NULL;
}

/* `_r_debug` would be a copy, made before the program began. */
static const volatile struct r_debug *loader_state(void)
{
    const ElfW(Dyn) *entry = _DYNAMIC;

    while (entry->d_tag != DT_DEBUG)
        entry++;
    return (const struct r_debug *)entry->d_un.d_ptr;
}

int main(int count, char **arguments)
{
    int closes = !strcmp(arguments[1], "dlclose");
    void *plugin = dlmopen(closes ? LM_ID_BASE : LM_ID_NEWLM, arguments[2], RTLD_NOW);
    pthread_t holder, closer, last;

    if (!plugin || sem_init(&held, 0, 0) || sem_init(&done, 0, 0))
        return 1;
    alarm(30);
    pthread_create(&holder, NULL, iterate, NULL);
    sem_wait(&held);
    if (closes) {
        pthread_create(&closer, NULL, unload, plugin);
        while (loader_state()->r_state != RT_DELETE)
            usleep(1000);
        if (!fork()) {
            /* The first two take over the stacks of the threads that the child has lost. */
            alarm(30);
            for (int i = 0; i < 3; i++)
                pthread_create(&last, NULL, iterate, NULL);
            _exit(0);
        }
    } else {
        pthread_create(&last, NULL, unload, NULL);
    }
    sem_post(&done);
    pthread_join(holder, NULL);

    int status = 0;

    wait(&status);
    return status != 0;
}
