// Leaks where $LEAK says: in a library's constructor, or in a thread that libstdc++ starts.
#include <cstdlib>
#include <cstring>
#include <thread>

static void leak(const char *place)
{
    static void *volatile kept;
    const char *wanted = getenv("LEAK");

    if (!kept && wanted && strcmp(wanted, place) == 0)
        kept = malloc(20011);
}

#ifdef LIBRARY
__attribute__((constructor)) static void begin()
{
    leak("constructor");
}
#else
int main()
{
    std::thread(leak, "thread").join();
}
#endif
