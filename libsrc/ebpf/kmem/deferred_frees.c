#include "ebpf/kmem/deferred_frees.h"

#include <fcntl.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/thread.h"

enum {
    LIMIT_SECONDS = 3,
    /* One deferred free can queue another. On a busy machine, frees never cease. */
    MAX_ROUNDS = 6,
    /* Two ticks of the slowest timer: enough for work that is delayed by one, as fput() is. */
    TICKS_US = 20000,
};

/* Runs every RCU callback that is queued, lazy ones too. Linux has this file from 6.7. */
static bool run_rcu_barrier(void)
{
    AUTO_CLOSE int fd = open("/sys/module/rcutree/parameters/do_rcu_barrier", O_WRONLY | O_CLOEXEC);

    return fd >= 0 && write(fd, "1", 1) == 1;
}

static void *flush_queues(void *unused)
{
    usleep(TICKS_US);
    if (run_rcu_barrier())
        return unused;
    /* This waits for a grace period. The callbacks that were queued run soon after its end. */
    syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
    usleep(TICKS_US);
    return unused;
}

/* On a thread, since nothing interrupts a wait for RCU, which a stalled CPU can hold up. */
static bool flush_queues_until(const struct timespec *deadline)
{
    pthread_t thread;

    if (thread_start(&thread, flush_queues, NULL))
        return false;
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, deadline) == 0)
        return true;
    pthread_detach(thread);
    return false;
}

static int64_t live_bytes(const struct globals *globals)
{
    int64_t bytes = 0;

    for (int gauge = GAUGE_OF_KIND; gauge < GAUGES; gauge++)
        bytes += __atomic_load_n(&globals->gauges[gauge].live, __ATOMIC_RELAXED);
    return bytes;
}

void deferred_frees_await(struct globals *globals)
{
    uint64_t phase = PHASE_RECORDING;
    struct timespec deadline;

    if (!__atomic_compare_exchange_n(&globals->phase, &phase, PHASE_SETTLED, false,
                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
        phase != PHASE_SETTLED)
        return;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LIMIT_SECONDS;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        int64_t before = live_bytes(globals);

        if (!before || !flush_queues_until(&deadline) || live_bytes(globals) == before)
            return;
    }
}
