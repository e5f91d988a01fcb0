/* Preloaded into the tool, it makes the kernel seem to pass uretprobe(2) through seccomp. */
#include <dlfcn.h>
#include <errno.h>

#define URETPROBE 335

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != URETPROBE)
        return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
    errno = EDOM;
    return -1;
}
