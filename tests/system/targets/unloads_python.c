/* Loads libpython, runs some code and unloads it again, twice, while another thread allocates. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *churn(void *unused)
{
    for (;;) {
        void *volatile block = malloc(10);

        free(block);
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return unused;
}

static int run(const char *path, const char *code)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);

    if (!library)
        return 1;
    ((void (*)(void))dlsym(library, "Py_Initialize"))();

    int failed = ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(code);

    ((void (*)(void))dlsym(library, "Py_Finalize"))();
    dlclose(library);

    void *volatile block = malloc(10);

    free(block);
    return failed || dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, churn, NULL);
    return count != 2 || run(arguments[1], "def first(): bytearray(1000002)\nfirst()") ||
           run(arguments[1], "def second(): bytearray(1000032)\nsecond()");
}
