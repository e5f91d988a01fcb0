/* The first step of a scan: stop the process, take a dump, and let it go. */
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "heap/dump/epoll.h"
#include "heap/dump/exit_frames.h"
#include "heap/scan_state.h"

enum {
    MAX_TRIES = 3,
    FIRST_RUN_ON_NS = 50 * NS_PER_MS, /* four times as long at each further try */
    BETWEEN_TRIES_US = 10000,
    FORKED_WITHOUT_EXEC = 0x40, /* PF_FORKNOEXEC, among the flags in /proc/PID/stat */
};

struct scanner {
    struct module_cache modules;
};

struct scanner *scanner_create(void)
{
    struct scanner *scanner = xcalloc(1, sizeof(*scanner));

    module_cache_init(&scanner->modules);
    return scanner;
}

void scanner_destroy(struct scanner *scanner)
{
    if (scanner)
        module_cache_deinit(&scanner->modules);
    free(scanner);
}

void scan_destroy(struct scan *scan)
{
    if (!scan)
        return;
    dump_deinit(&scan->dump);
    vec_deinit(&scan->modules);
    vec_deinit(&scan->thread_names);
    profile_destroy(scan->profile);
    vec_deinit(&scan->groups);
    vec_deinit(&scan->links);
    vec_deinit(&scan->holders);
    free(scan);
}

static bool is_fork(pid_t pid)
{
    AUTO_FREE char *stat = proc_text(pid, "stat");
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    unsigned flags;

    return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
           flags & FORKED_WITHOUT_EXEC;
}

static bool is_ill_timed(const struct thread_state *thread, void *context)
{
    const struct scan *scan = context;

    return modules_may_be_allocating(&scan->modules, &scan->dump.space, thread);
}

/* Reading a page that is in swap brings it back, at the cost of the target's cgroup. */
static int check_room_for_swap(const struct address_space *space, struct error *err)
{
    uint64_t swapped = 0;

    vec_each (run, &space->runs)
        swapped += run->swapped ? run->end - run->start : 0;
    if (swapped && swapped > memory_headroom(space->tid) / 2)
        return fail(err,
                    "the scan would bring %" PRIu64 " MiB back from swap, for which the target has "
                    "no room; raise its memory limit, or free some memory",
                    swapped >> 20);
    return 0;
}

static int open_space(struct scanner *scanner, struct scan *scan, pid_t tid, struct error *err)
{
    address_space_deinit(&scan->dump.space);
    if (address_space_init(&scan->dump.space, tid, err))
        return -1;
    modules_find(&scan->modules, &scanner->modules, &scan->dump.space);
    return 0;
}

static void leave_exit(struct scan *scan)
{
    CLEANUP(reader_deinit) struct reader reader;

    reader_init(&reader, &scan->dump.space, &scan->limits);
    vec_each (thread, &scan->dump.threads)
        leave_exit_frames(thread, &scan->modules, &reader);
}

/* The process may have loaded a library, or another program, before it stopped. */
static int prepare_dump(struct scanner *scanner, struct scan *scan,
                        const struct scan_request *request, struct error *err)
{
    struct dump *dump = &scan->dump;

    if (open_space(scanner, scan, dump->threads.items[0].tid, err) ||
        address_space_find_pages(&dump->space, &scan->limits, err) ||
        check_room_for_swap(&dump->space, err))
        return -1;
    dump->tls_size = modules_tls_size(&scan->modules);
    dump->spares_walkers = scan->spares_walkers;
    dump->is_fork = is_fork(request->pid);
    scan->thread_names.count = 0;
    vec_each (thread, &dump->threads) {
        AUTO_FREE char *name = proc_text(thread->tid, "comm");

        vec_push(&scan->thread_names, profile_intern(scan->profile, name));
    }
    /* At exit the kernel is about to forget epoll's pointers, and valgrind does not count them. */
    if (request->at_exit)
        leave_exit(scan);
    else
        epoll_find_pointers(dump, &scan->limits);
    return 0;
}

enum outcome {
    READ_DONE,
    READ_FAILED,
    READ_TORN, /* the heap did not add up; a thread may have been in the middle of changing it */
};

static enum outcome read_stopped(struct scanner *scanner, struct scan *scan,
                                 const struct scan_request *request, struct error *err)
{
    if (prepare_dump(scanner, scan, request, err))
        return READ_FAILED;
    if (dump_read(&scan->dump, &scan->limits, err)) {
        /* A thread that another's exit has ended within malloc will never finish its change. */
        vec_each (thread, &scan->dump.threads)
            scan->spares_walkers |=
                request->at_exit && request->is_traced && is_ill_timed(thread, scan);
        return scan->limits.exceeded ? READ_FAILED : READ_TORN;
    }
    return request->while_stopped && request->while_stopped(request->context, err) ? READ_FAILED
                                                                                   : READ_DONE;
}

static enum outcome try_to_read(struct scanner *scanner, struct scan *scan,
                                const struct scan_request *request, int tries, struct error *err)
{
    pid_t tid = proc_live_thread(request->pid);

    dump_deinit(&scan->dump);
    if (!tid) {
        error_format(err, "there is no process %d with memory to scan; see `ps ax`", request->pid);
        return READ_FAILED;
    }
    if (open_space(scanner, scan, tid, err))
        return READ_FAILED;
    uint64_t start = monotonic_ns();
    struct pause_request stop = {
        request->pid,
        start + request->max_pause_ns,
        request->is_traced,
        is_ill_timed,
        scan,
        MIN((uint64_t)FIRST_RUN_ON_NS << 2 * tries, request->max_pause_ns / 2)};
    struct pause *pause = pause_begin(&stop, &scan->dump.threads, err);

    if (!pause)
        return READ_FAILED;
    scan->limits.deadline_ns = stop.deadline_ns;

    enum outcome outcome = read_stopped(scanner, scan, request, err);

    if (!pause_end(pause) && limits_check_time(&scan->limits, "", 0, 0, err))
        outcome = READ_FAILED;
    scan->limits.deadline_ns = 0;
    scan->profile->scans.items[0].pause_ns = monotonic_ns() - start;
    return outcome;
}

static void describe_process(struct profile *profile, pid_t pid)
{
    AUTO_FREE char *name = proc_text(pid, "comm"), *command = proc_text(pid, "cmdline");

    vec_push(&profile->processes, {pid, profile_intern(profile, name)});
    profile->command = profile_intern(profile, command);
}

struct scan *scan_read(struct scanner *scanner, const struct scan_request *request,
                       struct error *err)
{
    struct scan *scan = xcalloc(1, sizeof(*scan));
    enum outcome outcome = READ_TORN;

    /* The rest is left for the target, which may be growing. */
    scan->limits = (struct scan_limits){.max_pause_ns = request->max_pause_ns,
                                        .memory = memory_headroom(getpid()) / 4 * 3,
                                        .progress = request->progress};
    scan->profile = profile_create();
    describe_process(scan->profile, request->pid);
    vec_push(&scan->profile->scans, {.at_exit = request->at_exit});
    if (limits_check_memory(&scan->limits, dump_memory_needed(&scan->dump), err))
        outcome = READ_FAILED;
    for (int tries = 0; outcome == READ_TORN && tries < MAX_TRIES; tries++) {
        if (tries)
            usleep(BETWEEN_TRIES_US);
        outcome = try_to_read(scanner, scan, request, tries, err);
    }
    if (outcome == READ_DONE)
        return scan;
    scan_destroy(scan);
    return NULL;
}
