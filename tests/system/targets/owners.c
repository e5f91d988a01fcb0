/*
 * Heaps whose owners are known, for scans. Most sizes are 8 more than a multiple of 16, so that
 * glibc adds nothing to them.
 */
#include "scenario.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

struct link {
    struct link *next;
    char text[96];
};

struct setting {
    struct setting *next;
    long values[16];
};

struct setting *settings;
char *volatile cursor;
void *volatile first_sharer, *volatile second_sharer;
void *volatile pins[2503];
static __thread void *volatile own;
static volatile int parked;

/* So that no dead frame has a pointer that a live one might later cover. */
FRAME void wipe_stack(void)
{
    char litter[65536];

    USE(memset(litter, 0, sizeof(litter)));
}

static void in_thread(void *(*run)(void *), int joins)
{
    pthread_t thread;
    int before = parked;

    pthread_create(&thread, NULL, run, NULL);
    if (joins)
        pthread_join(thread, NULL);
    while (!joins && parked == before)
        usleep(1000);
}

static void park(void)
{
    for (__sync_fetch_and_add(&parked, 1);;)
        pause();
}

FRAME void lose_records(void)
{
    for (int i = 0; i < 211; i++)
        USE(calloc(1, 200));
}

FRAME void *new_head(void)
{
    return calloc(1, sizeof(struct link));
}

FRAME void *new_link(void)
{
    return calloc(1, sizeof(struct link));
}

FRAME void lose_list(void)
{
    struct link *head = new_head(), *last = head;

    for (int i = 1; i < 503; i++)
        last = last->next = new_link();
    USE(head);
}

FRAME void lose_cycles(void)
{
    for (int i = 0; i < 101; i++) {
        void **one = calloc(1, 56), **other = calloc(1, 56);

        *one = other;
        *other = one;
        USE(one);
    }
}

FRAME void *keep_in_thread(void *unused)
{
    void *volatile local = calloc(1, 5000);

    own = calloc(1, 6008);
    wipe_stack();
    park();
    return local ? unused : NULL;
}

FRAME void keep(void)
{
    void **table = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int i = 0; i < 307; i++) {
        struct setting *setting = calloc(1, sizeof(*setting));

        setting->next = settings;
        settings = setting;
    }
    cursor = (char *)calloc(1, 3000) + 1504;
    first_sharer = second_sharer = calloc(1, 2008);
    table[9] = calloc(1, 4008);
    mprotect(table, 4096, PROT_NONE);
}

/* More of each size than a thread's cache takes, so that some go on to the fastbins. */
FRAME void come_and_go(void)
{
    void *blocks[1200];

    for (int i = 0; i < 1200; i++)
        blocks[i] = calloc(1, 24 + i % 30 * 32);
    for (int i = 1200; i--;)
        if (i % 30 > 3)
            free(blocks[i]);
    for (int i = 0; i < 1200; i++)
        if (i % 30 <= 3)
            free(blocks[i]);
}

FRAME void owners(void)
{
    in_thread(keep_in_thread, 0);
    lose_records();
    lose_list();
    lose_cycles();
    keep();
    come_and_go();
    wipe_stack();
}

FRAME void *lose_and_end(void *unused)
{
    void *volatile local = calloc(1, 7000);

    return local ? unused : NULL;
}

/* 80 MB, so that the arena needs a second stretch. Then only the last block stays. */
FRAME void *fill_arena(void *unused)
{
    static void *rows[1009];

    for (int i = 0; i < 1009; i++)
        rows[i] = memset(malloc(80008), 1, 80008);
    pins[0] = malloc(80008);
    for (int i = 0; i < 1009; i++)
        free(rows[i]);
    memset(rows, 0, sizeof(rows));
    come_and_go();
    wipe_stack();
    park();
    return unused;
}

FRAME void threads(void)
{
    in_thread(fill_arena, 0);
    in_thread(lose_and_end, 1);
}

FRAME void mapped(void)
{
    USE(malloc((1 << 20) - 24));
    USE(memalign(1 << 16, 1 << 20));
    cursor = memalign(256, 2 << 20);
    first_sharer = realloc(malloc(1 << 20), 5 << 20);
    wipe_stack();
}

/* The program's own part of the main arena has the only pointer to a block. */
FRAME void own_sbrk(void)
{
    USE(calloc(1, 200));
    *(void **)sbrk(4104) = calloc(1, 3000);
    for (int i = 0; i < 10; i++)
        pins[i] = calloc(1, 100008);
    wipe_stack();
}

FRAME void blocked_brk(void)
{
    USE(calloc(1, 200));
    mmap((char *)sbrk(0) + 8192, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (int i = 0; i < 31; i++)
        pins[i] = calloc(1, 100008);
    wipe_stack();
}

FRAME void watch(void)
{
    int ends[2];

    if (pipe(ends) == 0)
        epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0],
                  &(struct epoll_event){EPOLLIN, {calloc(1, 3000)}});
}

/* The stack is one step from the second block, and the global two. */
FRAME void also_on_stack(void)
{
    void *volatile entry = calloc(1, 7001);

    first_sharer = calloc(1, 8);
    *(void **)first_sharer = entry;
    checkpoint("done\n");
    USE(entry);
}

FRAME void in_epoll(void)
{
    watch();
    wipe_stack();
}

FRAME void pin(int i)
{
    pins[i] = malloc(40);
}

/* 503 small blocks keep 32 MB of freed ones resident. */
FRAME void fragments(void)
{
    static void *rows[503 * 16];

    for (int i = 0; i < 503 * 16; i++) {
        rows[i] = memset(malloc(4008), 1, 4008);
        if (i % 16 == 15)
            pin(i / 16);
    }
    for (int i = 0; i < 503 * 16; i++)
        free(rows[i]);
    memset(rows, 0, sizeof(rows));
}

#ifdef __GLIBC__
FRAME void trimmed(void)
{
    fragments();
    checkpoint("fragmented\n");
    malloc_trim(0);
}
#else
#define trimmed fragments
#endif

FRAME void reserve(void)
{
    pins[0] = malloc(256 << 20);
    /* Reading maps the zero page, which is not resident either. */
    for (int i = 1; i < 4096; i++)
        USE(((volatile char *)pins[0])[i * 4096]);
}

FRAME void fill(void)
{
    pins[1] = memset(malloc(8 << 20), 1, 8 << 20);
}

FRAME void untouched(void)
{
    reserve();
    fill();
}

FRAME void shares_with_child(void)
{
    fill();
    if (fork() == 0)
        park();
}

FRAME void many(void)
{
    for (int i = 0; i < 1000003; i++) {
        void **block = malloc(8);

        *block = first_sharer;
        first_sharer = block;
    }
}

FRAME void overflow(void)
{
    pins[0] = malloc(200);
    pins[1] = malloc(200);
    memset(pins[0], 'A', 208);
}

/* Each block is in its slot, in a register or within malloc, so none is ever lost. */
FRAME void *churn(void *unused)
{
    void *volatile slots[251] = {0};

    __sync_fetch_and_add(&parked, 1);
    for (uint32_t random = 1;; random = random * 1103515245 + 12345) {
        size_t slot = (random >> 8) % 251, size = random >> (20 + random % 7);

        slots[slot] =
            random & 1 << 16 ? realloc(slots[slot], size + 1) : (free(slots[slot]), malloc(size));
    }
    return unused;
}

FRAME void busy(void)
{
    in_thread(churn, 0);
    in_thread(churn, 0);
}

static void *sleep_long(void *unused)
{
    __sync_fetch_and_add(&parked, 1);
    nanosleep(&(struct timespec){3600, 0}, NULL);
    _exit(91);
    return unused;
}

static void *poll_long(void *unused)
{
    __sync_fetch_and_add(&parked, 1);
    poll(NULL, 0, 3600000);
    _exit(92);
    return unused;
}

FRAME void waits(void)
{
    in_thread(sleep_long, 0);
    in_thread(poll_long, 0);
}

static volatile sig_atomic_t signals_taken;

static void take_signal(int signal)
{
    signals_taken += signal == SIGUSR1;
}

/* A signal to oneself is handled before the call returns. */
static void *signal_self(void *unused)
{
    __sync_fetch_and_add(&parked, 1);
    for (int sent = 1;; sent++) {
        syscall(SYS_tkill, syscall(SYS_gettid), SIGUSR1);
        if (signals_taken != sent)
            _exit(93);
    }
    return unused;
}

FRAME void signals(void)
{
    signal(SIGUSR1, take_signal);
    in_thread(signal_self, 0);
}

/* Every slot that exit() leaves unused would have the pointer. */
FRAME void litter(void)
{
    void *volatile copies[512];

    copies[0] = calloc(1, 9000);
    for (int i = 1; i < 512; i++)
        copies[i] = copies[0];
}

FRAME void exit_on_litter(void)
{
    void *volatile held = calloc(1, 3000);

    litter();
    exit(held ? 0 : 1);
}

static void *call_exit(void *unused)
{
    exit(0);
    return unused;
}

/*
 * This thread is stopped wherever it happens to be, with what calloc has left in its registers.
 * The last call's leavings point into its own block and the one before, so both are held.
 */
FRAME void exit_in_thread(void)
{
    lose_records();

    void *volatile held[] = {calloc(1, 3000), calloc(1, 3000)};

    wipe_stack();
    in_thread(call_exit, 1);
    USE(held);
}

/* A scan that comes at any moment of lose_list() finds no trace of the records. */
FRAME void records_then_list(void)
{
    lose_records();

    void *volatile held[] = {calloc(1, 3000), calloc(1, 3000)};

    wipe_stack();
    lose_list();
    lose_cycles();
    USE(held);
}

FRAME void lose_in_child(void)
{
    USE(calloc(1, 1000));
}

FRAME void forks(void)
{
    lose_records();
    wipe_stack();
    if (fork() == 0) {
        lose_in_child();
        exit(0);
    }
    wait(NULL);
}

FRAME void killed(void)
{
    lose_records();
    raise(SIGKILL);
}

SCENARIOS(SCENARIO(owners), SCENARIO(threads), SCENARIO(mapped), SCENARIO(own_sbrk),
          SCENARIO(blocked_brk), SCENARIO(in_epoll), SCENARIO(also_on_stack), SCENARIO(fragments),
          SCENARIO(trimmed), SCENARIO(untouched), SCENARIO(shares_with_child), SCENARIO(overflow),
          SCENARIO(many), SCENARIO(busy), SCENARIO(waits), SCENARIO(signals),
          SCENARIO(exit_on_litter), SCENARIO(exit_in_thread), SCENARIO(records_then_list),
          SCENARIO(forks), SCENARIO(killed))
