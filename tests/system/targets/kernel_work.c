/* Makes the kernel allocate known amounts. */
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "scenario.h"

/* It ends in a jump. */
__attribute__((noipa)) int open_counter(void)
{
    return eventfd(0, 0);
}

FRAME void open_counters(void)
{
    int fds[307];

    for (int i = 0; i < 307; i++)
        fds[i] = open_counter();
    for (int i = 0; i < 101; i++)
        close(fds[i]);
}

FRAME void touch_pages(void)
{
    volatile char *pages =
        mmap(NULL, 211 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)pages, 211 * getpagesize(), MADV_NOHUGEPAGE);
    for (int i = 0; i < 211; i++)
        pages[i * getpagesize()] = 1;
}

/* On loopback, the receiving half of each call runs in a soft interrupt on top of it. */
FRAME void talk_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(client, (void *)&address, size))
        _exit(91);
}

static void *idle(void *unused)
{
    return unused;
}

FRAME void make_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, idle, NULL);
    pthread_join(thread, NULL);
}

FRAME void all(void)
{
    open_counters();
    touch_pages();
    talk_to_self();
    make_thread();
}

/* Each half of a pair is made by the same functions, called from another place. */
FRAME void make_pairs(void)
{
    int pair[2];

    for (int left = 5003; left--;) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
            _exit(91);
        for (int half = 0; half < 2 && left >= 401; half++)
            close(pair[half]);
    }
}

/* The kernel frees an inode by call_rcu(), and a timer by kfree_rcu(). */
FRAME void close_and_leave(void)
{
    for (int i = 0; i < 1009; i++) {
        int timer = timerfd_create(CLOCK_MONOTONIC, 0), fd = socket(AF_UNIX, SOCK_STREAM, 0);

        if (timer < 0 || fd < 0 || close(timer) || close(fd))
            _exit(91);
    }
    _exit(0);
}

/* vmalloc takes 2,003 pages for the values, and one for the header. */
FRAME void vmalloc_pages(void)
{
    union bpf_attr array = {.map_type = BPF_MAP_TYPE_ARRAY,
                            .key_size = 4,
                            .value_size = 4096,
                            .max_entries = 2003,
                            .map_flags = BPF_F_MMAPABLE};

    if (syscall(SYS_bpf, BPF_MAP_CREATE, &array, sizeof(array)) < 0)
        _exit(91);
}

/* io_uring takes its requests from the slab in bulk, and frees them when the ring is closed. */
FRAME void fill_ring(void)
{
    struct io_uring_params ring = {0};
    int fd = syscall(SYS_io_uring_setup, 256, &ring);
    char *queue = mmap(NULL, ring.sq_off.array + 256 * sizeof(int), PROT_READ | PROT_WRITE,
                       MAP_SHARED, fd, IORING_OFF_SQ_RING);

    if (queue == MAP_FAILED)
        _exit(91);
    /* Every slot names entry 0, which is all zeros, and so a request to do nothing. */
    *(unsigned *)(queue + ring.sq_off.tail) = 256;
    if (syscall(SYS_io_uring_enter, fd, 256, 256, IORING_ENTER_GETEVENTS, NULL, 0) != 256)
        _exit(91);
}

/* Each change to the tree of a process's mappings takes nodes, and frees the spare ones in bulk. */
FRAME void remap(void)
{
    for (int i = 0; i < 211; i++)
        if (mmap(NULL, getpagesize(), i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0) == MAP_FAILED)
            _exit(91);
}

FRAME void use_slab_in_bulk(void)
{
    fill_ring();
    remap();
    _exit(0);
}

/* Gives back `count` pages of a huge one. Advice on a part makes the kernel split it at once. */
FRAME void cut_huge_page(size_t first, size_t count)
{
    size_t page = getpagesize(), huge = page / 8 * page;
    char *start = mmap(NULL, 2 * huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    start += -(size_t)start % huge;
    madvise(start, huge, MADV_HUGEPAGE);
    memset(start, 1, huge);
    madvise(start, huge, MADV_NOHUGEPAGE); /* or khugepaged may replace the pieces */
    madvise(start + 300 * page, page, MADV_COLD);
    madvise(start + first * page, count * page, MADV_DONTNEED);
}

FRAME void cut_huge_pages(void)
{
    cut_huge_page(0, 211);
    cut_huge_page(401, 103);
}

SCENARIOS(SCENARIO(cut_huge_pages), SCENARIO(use_slab_in_bulk), SCENARIO(all), SCENARIO(make_pairs),
          SCENARIO(close_and_leave), SCENARIO(vmalloc_pages))
