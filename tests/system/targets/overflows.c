/* Each scenario is too much for one of memscope's tables, or hides something from it. */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

/* An allocator that needs no memory, for --symbols-prefix fake_. */
static char *next_address = (char *)0x10000;

FRAME void *fake_malloc(size_t size)
{
    USE(size);
    return next_address;
}

FRAME void fake_free(void *block)
{
    USE(block);
}

FRAME int fake_posix_memalign(void **result, size_t alignment, size_t size)
{
    USE((char *)result + alignment + size);
    return 0;
}

FRAME void same_address(void)
{
    for (int i = 0; i < 8; i++)
        USE(fake_malloc(10));
}

FRAME void many_addresses(void)
{
    for (int i = 0; i < 1009; i++, next_address += 16)
        fake_free(fake_malloc(10));
}

FRAME void result_goes_nowhere(void)
{
    USE(fake_posix_memalign(NULL, 16, 10));
}

/* A lost stack still takes an entry for each process and range of sizes. */
FRAME void many_ranges(void)
{
    for (int child = 0; child < 89; child++) {
        if (!fork()) {
            for (int bits = 0; bits < 52; bits++)
                fake_free(fake_malloc(1UL << bits));
            _exit(0);
        }
        wait(NULL);
    }
}

FRAME void many_mappings(void)
{
    for (int i = 0; i < 20011; i++)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

FRAME void many_children(void)
{
    for (int i = 0; i < 211; i++, wait(NULL))
        if (!fork())
            _exit(0);
}

static void *allocate(void *argument)
{
    USE(fake_malloc(10));
    return argument;
}

FRAME void second_thread(void)
{
    pthread_t thread;

    fake_free(fake_malloc(10));
    pthread_create(&thread, NULL, allocate, NULL);
    pthread_join(thread, NULL);
}

/* Calls from code that has neither unwind rules nor a frame pointer. */
FRAME void generated_code(void)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, #-16]!; mov x29, #0; blr x1; ldp x29, x30, [sp], #16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0xd280001d, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#else
    /* push %rbp; xor %ebp, %ebp; call *%rsi; pop %rbp; ret */
    static const char code[] = "\x55\x31\xed\xff\xd6\x5d\xc3";
#endif
    void *(*call)(size_t, void *) =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(call, code, sizeof(code));
    __builtin___clear_cache((char *)call, (char *)call + sizeof(code));
    USE(call(10, fake_malloc));
}

static void on_alarm(int number)
{
    USE((long)number);
}

/*
 * The timer's interrupt allocates each signal's queue entry from a slab. Most of the loop's time
 * goes to tracing allocations of its own, so that is what many of the interrupts meet.
 */
FRAME void allocates_in_interrupts(void)
{
    const struct timeval period = {.tv_usec = 101};

    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    for (int i = 0; i < 50021; i++)
        close(socket(AF_UNIX, SOCK_DGRAM, 0));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

SCENARIOS(SCENARIO(same_address), SCENARIO(many_addresses), SCENARIO(result_goes_nowhere),
          SCENARIO(many_ranges), SCENARIO(many_mappings), SCENARIO(many_children),
          SCENARIO(second_thread), SCENARIO(generated_code), SCENARIO(allocates_in_interrupts))
