/* Allocations whose totals are known. Sizes are primes, so that a wrong sum shows what it holds. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "scenario.h"

#define PAGE ((size_t)getpagesize())

static volatile size_t too_much = 1UL << 60;
static void *volatile nothing;

static inline __attribute__((always_inline)) char *map_at(void *place, size_t size)
{
    return mmap(place, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
}

FRAME void family(void)
{
    void *aligned;

    USE(malloc(101));
    USE(calloc(3, 103));
    USE(realloc(malloc(7), 107));
    USE(realloc(nothing, 109));
    USE(reallocarray(nothing, 5, 113));
    USE(posix_memalign(&aligned, 256, 127));
    USE(aligned_alloc(64, 128));
    USE(memalign(8, 131));
    USE(valloc(137));
    USE(pvalloc(139));
    USE(malloc(5000011));
}

FRAME void failures(void)
{
    void *kept = malloc(5003), *untouched = &kept;

    USE(malloc(too_much));
    USE(calloc(too_much, 1024));
    USE(realloc(kept, too_much));
    USE(reallocarray(kept, too_much, 16));
    USE(posix_memalign(&untouched, 3, 777));
    USE(map_at(NULL, too_much));
    USE(realloc(malloc(97), 0));
}

FRAME void mappings(void)
{
    char *holed = map_at(NULL, 17 * PAGE), *grown = map_at(NULL, 2 * PAGE);
    char *covered = map_at(NULL, 7 * PAGE);

    USE(mremap(grown, 2 * PAGE, 307 * PAGE, MREMAP_MAYMOVE));
    USE(map_at(covered + 3 * PAGE, 4 * PAGE));
    munmap(covered, 7 * PAGE);
    munmap(holed + 5 * PAGE, 3 * PAGE);
    munmap(holed + 1, PAGE);
}

static void *shared[32];

FRAME void *pass_around(void *seed)
{
    uint64_t state = (uintptr_t)seed;

    for (int i = 0; i < 1009; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;

        void *block = __atomic_exchange_n(&shared[state >> 59], NULL, __ATOMIC_ACQ_REL);

        block = realloc(block, 1100 + (state >> 40) % 4000);
        free(__atomic_exchange_n(&shared[state >> 30 & 31], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

FRAME void *keep_one(void *unused)
{
    USE(malloc(47));
    return unused;
}

static void in_threads(int count, void *(*work)(void *))
{
    pthread_t threads[8];

    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

FRAME void handoff(void)
{
    /* So that an address freed by one thread goes straight to another. */
    mallopt(M_ARENA_MAX, 1);
    in_threads(8, pass_around);
    for (int i = 0; i < 32; i++)
        free(shared[i]);
}

FRAME void short_threads(void)
{
    for (int i = 0; i < 2503; i++)
        in_threads(8, keep_one);
}

FRAME void branch(int depth)
{
    if (!depth) {
        USE(malloc(23));
        return;
    }
    branch(depth - 1);
    USE(depth);
    branch(depth - 1);
}

FRAME void many_stacks(void)
{
    branch(11);
}

FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        USE(malloc(2011));
    USE(depth);
}

FRAME void deep(void)
{
    descend(300);
}

FRAME void deeper(void)
{
    descend(900);
}

static jmp_buf escape;
static char pool[1024];

FRAME void *pool_get(size_t size)
{
    if (size > sizeof(pool))
        longjmp(escape, 1);
    USE(pool);
    return pool;
}

FRAME void ask_too_much(void)
{
    char buffer[512];

    USE(buffer);
    USE(pool_get(too_much));
}

/* Its buffer covers the return address of the call that never returned, and leaves it there. */
FRAME void roomy(void)
{
    char buffer[4096];

    USE(buffer);
    descend(2);
}

FRAME void jumps_out(void)
{
    if (!setjmp(escape))
        ask_too_much();
    roomy();
    USE(pool_get(53));
}

FRAME void *wrapped_realloc(void *block, size_t size)
{
    block = realloc(block, size);
    USE(block);
    return block;
}

FRAME void wraps(void)
{
    USE(wrapped_realloc(malloc(1009), 997));
}

static void move_to(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set))
        _exit(91);
}

/* Frees 101 of its 1,010 blocks on another CPU than it has made them on. */
FRAME void migrates(void)
{
    cpu_set_t allowed;
    int cpus[2] = {0}, side = 0;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    move_to(cpus[side]);
    for (int i = 0; i < 1010; i++) {
        void *block = malloc(59);

        USE(block);
        if (i % 10 == 0)
            move_to(cpus[side ^= 1]);
        free(block);
    }
}

static sem_t turns[2];
static void *in_hand;

/* The allocator gives the address that has just been freed. */
FRAME void *swap_blocks(void *side)
{
    for (int i = 0; i < 503; i++) {
        sem_wait(&turns[!!side]);
        if (i % 2)
            in_hand = realloc(in_hand, 37);
        else
            free(in_hand), in_hand = malloc(37);
        sem_post(&turns[!side]);
    }
    return NULL;
}

FRAME void swaps(void)
{
    pthread_t other;

    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_create(&other, NULL, swap_blocks, &other);
    swap_blocks(NULL);
    pthread_join(other, NULL);
}

static char *trap;

FRAME void on_fault(int signal)
{
    mprotect(trap, PAGE, PROT_READ | PROT_WRITE);
    USE(realloc(malloc(signal), 509));
}

/* Each faults as it writes the page in the middle of the block that has just been freed. */
FRAME void interrupt_two_calls(int flags)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = flags}, NULL);
    mallopt(M_MMAP_THRESHOLD, 64 << 20);
    for (int resizes = 0; resizes < 2; resizes++) {
        size_t size = 7 * 65536;
        char *old = malloc(size / 2), *fence = malloc(size), *place = malloc(size);
        char *end = malloc(size);

        USE(fence);
        USE(end);
        trap = (char *)(((uintptr_t)place + size / 4) & -PAGE);
        free(place);
        mprotect(trap, PAGE, PROT_NONE);
        USE(resizes ? realloc(old, size - 5) : calloc(1, size - 3));
    }
}

FRAME void handler_allocates(void)
{
    interrupt_two_calls(0);
}

FRAME void handler_allocates_on_a_lower_stack(void)
{
    static char stack[1 << 17];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    interrupt_two_calls(SA_ONSTACK);
}

static sigjmp_buf before_resize;
static bool handler_has_a_call;

FRAME void leave_resize(int signal)
{
    mprotect(trap, PAGE, PROT_READ | PROT_WRITE);
    if (handler_has_a_call)
        USE(malloc(509));
    siglongjmp(before_resize, signal);
}

/* The resize faults before it has freed the old block, so the program does that. */
FRAME void abandon_a_resize(void)
{
    size_t size = 7 * 65536;
    char *old = malloc(size / 2), *fence = malloc(size), *place = malloc(size);

    USE(fence);
    USE(malloc(size));
    trap = (char *)(((uintptr_t)place + size / 4) & -PAGE);
    free(place);
    mprotect(trap, PAGE, PROT_NONE);
    if (!sigsetjmp(before_resize, 1))
        USE(realloc(old, size - 5));
    free(old);
}

FRAME void handler_jumps_out(void)
{
    signal(SIGSEGV, leave_resize);
    mallopt(M_MMAP_THRESHOLD, 64 << 20);
    abandon_a_resize();
    handler_has_a_call = true;
    abandon_a_resize();
    USE(malloc(53));
}

/* One run of the tool is slow in an emulator. */
FRAME void all(void)
{
    family();
    failures();
    mappings();
    handoff();
    deep();
}

SCENARIOS(SCENARIO(all), SCENARIO(short_threads), SCENARIO(many_stacks), SCENARIO(deep),
          SCENARIO(deeper), SCENARIO(jumps_out), SCENARIO(wraps), SCENARIO(migrates),
          SCENARIO(swaps), SCENARIO(handler_allocates), SCENARIO(handler_jumps_out),
          SCENARIO(handler_allocates_on_a_lower_stack))
