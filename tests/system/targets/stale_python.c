/* A thread that runs no Python has a value under the number that Python's key then gets. */
#include <Python.h>
#include <pthread.h>

static pthread_key_t key;
static pthread_barrier_t turn;

static void *work(void *unused)
{
    void *volatile large = calloc(1, 1 << 20), *volatile small;

    pthread_setspecific(key, large);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    small = malloc(10);
    free(large);
    small = PyMem_RawRealloc(small, 20);
    return unused;
}

int main(void)
{
    pthread_t worker;

    pthread_barrier_init(&turn, NULL, 2);
    pthread_key_create(&key, NULL);
    pthread_create(&worker, NULL, work, NULL);
    pthread_barrier_wait(&turn);
    pthread_key_delete(key);
    Py_Initialize();
    pthread_barrier_wait(&turn);
    pthread_join(worker, NULL);
    return Py_FinalizeEx();
}
