#include "process/tracker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

int tracker_init(struct tracker *tracker, struct binary_cache *binaries, struct error *err)
{
    char self[16] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) <= 0 || atoi(self) != getpid())
        return fail(err,
                    "/proc is not this pid namespace's; mount it with `mount -t proc proc /proc`");
    *tracker = (struct tracker){.binaries = binaries,

                                .exits_fd = epoll_create1(EPOLL_CLOEXEC)};
    return tracker->exits_fd < 0 ? fail_in_kernel(err, "wait for processes") : 0;
}

void tracker_deinit(struct tracker *tracker)
{
    vec_each (process, &tracker->processes)
        close_pointer(&process->pidfd);
    map_each (entry, &tracker->images)
        process_image_destroy((struct process_image *)entry->value);
    vec_deinit(&tracker->processes);
    map_deinit(&tracker->images);
    close_pointer(&tracker->exits_fd);
}

struct process *tracker_find(const struct tracker *tracker, pid_t pid)
{
    if (map_find(&tracker->images, pid))
        vec_each (process, &tracker->processes)
            if (process->pid == pid)
                return process;
    return NULL;
}

void tracker_remove(struct tracker *tracker, pid_t pid)
{
    struct process *process = tracker_find(tracker, pid);

    if (!process)
        return;
    /* A child of ours may hold a copy of the descriptor, which would keep it in the set. */
    epoll_ctl(tracker->exits_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
    close_pointer(&process->pidfd);
    memmove(process, process + 1, (vec_last(&tracker->processes) - process) * sizeof(*process));
    tracker->processes.count--;
}

static void begin_image(struct tracker *tracker, struct process *process,
                        struct process_image *image)
{
    uint64_t *latest = map_insert(&tracker->images, process->pid, NULL);
    pid_t tid = proc_live_thread(process->pid);
    int root_fd = tid ? binary_cache_root(tracker->binaries, tid) : -1;
    int64_t inner_pid = proc_status(process->pid, "NSpid");

    if (root_fd >= 0)
        image->root_fd = root_fd;
    if (inner_pid > 0)
        image->inner_pid = inner_pid;
    image->previous = (struct process_image *)*latest;
    *latest = (uintptr_t)image;
    process->image = image;
}

static struct process *add_process(struct tracker *tracker, pid_t pid, uint64_t since,
                                   bool watch_exit)
{
    struct process *process = vec_grow(&tracker->processes, 1);

    *process = (struct process){.pid = pid, .pidfd = -1, .since = since};
    if (watch_exit) {
        process->pidfd = syscall(SYS_pidfd_open, pid, 0);
        process->exiting =
            epoll_ctl(tracker->exits_fd, EPOLL_CTL_ADD, process->pidfd,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT, .data.fd = pid});
    }
    return process;
}

struct scan {
    struct binary_cache *binaries;
    struct process_image *image;
    struct stat program;
    uint64_t time;
    struct region header;    /* the latest mapping of a file's start; its path is owned */
    VEC(struct region) code; /* their paths are not kept */
    bool is_whole;           /* a map ends early if the process exits meanwhile */
};

/* If the region lies where the latest file's code belongs, gives that file, and the offset there.
 */
static struct binary *find_origin(struct scan *scan, struct region *region)
{
    struct process_image *image = scan->image;
    struct binary *binary = scan->header.path ? binary_cache_find(scan->binaries, image->pid,
                                                                  image->root_fd, &scan->header)
                                              : NULL;
    const struct module *module = binary ? binary->module : NULL;
    uint64_t first, page = getpagesize();

    if (!module || !module_address_of(module, 0, &first))
        return NULL;
    vec_each (segment, &module->segments) {
        uint64_t start = scan->header.start + segment->p_vaddr - first;

        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            region->start >= (start & -page) &&
            region->end <= roundup(start + segment->p_memsz, page)) {
            region->offset = segment->p_offset + region->start - start;
            return binary;
        }
    }
    return NULL;
}

static void add_scanned(const struct region *found, void *context)
{
    struct scan *scan = context;
    struct process_image *image = scan->image;
    struct region region = *found;

    if (region.is_code) {
        /* Code that no ELF file backs may be a file's all the same, moved to huge pages. */
        struct binary *binary =
            binary_cache_find(scan->binaries, image->pid, image->root_fd, &region)
                ?: find_origin(scan, &region);

        process_image_add_region(image, &region, binary, scan->time);
        vec_push(&scan->code, region);
        if (binary && binary->status.st_ino == scan->program.st_ino)
            image->program = binary;
    }
    scan->is_whole |= !strcmp(found->path, "[stack]");
    if (found->inode && !found->offset) {
        free((char *)scan->header.path);
        scan->header = *found;
        scan->header.path = xstrdup(found->path);
    }
}

int tracker_scan(struct tracker *tracker, struct process_image *image, uint64_t time, FILE *copy)
{
    struct scan scan = {tracker->binaries, image, .time = time};
    pid_t tid = proc_live_thread(image->pid);
    AUTO_CLOSE int program = proc_open(tid, "exe", O_PATH);

    if (fstat(program, &scan.program))
        scan.program.st_ino = 0;

    int status = copy ? 0 : proc_each_region(tid, add_scanned, &scan);

    if (copy)
        each_region_in(copy, add_scanned, &scan);
    if (scan.is_whole)
        process_image_keep_only(image, scan.code.items, scan.code.count, time);
    vec_deinit(&scan.code);
    free((char *)scan.header.path);
    return status;
}

static int check_process(pid_t pid, struct error *err)
{
    int64_t group = proc_status(pid, "Tgid");

    if (group < 0)
        return fail(err, "there is no process with pid %d; check it with ps", pid);
    if (group != pid)
        return fail(err, "%d is a thread; give the pid of its process, %d", pid, (int)group);
    if (pid == getpid())
        return fail(err, "pid %d is memscope itself; give another", pid);
    if (!proc_live_thread(pid))
        return fail(err, "pid %d has exited, or is a kernel thread; use --kernel alone for those",
                    pid);
    return 0;
}

static int read_image(struct tracker *tracker, struct process *process)
{
    AUTO_FREE char *name = proc_text(process->pid, "comm");

    process->since = kernel_now();
    begin_image(tracker, process, process_image_create(process->pid, process->since, NULL));
    snprintf(process->image->name, sizeof(process->image->name), "%s", name ?: "");
    return tracker_scan(tracker, process->image, 0, NULL);
}

void tracker_rescan(struct tracker *tracker)
{
    vec_each (process, &tracker->processes) {
        const struct binary *program = process->image->program;

        if (proc_live_thread(process->pid) && read_image(tracker, process) == 0)
            process->is_stub &= process->image->program == program;
    }
    tracker_add_descendants(tracker);
}

struct process *tracker_add(struct tracker *tracker, pid_t pid, bool watch_exit, struct error *err)
{
    if (check_process(pid, err))
        return NULL;
    struct process *process = add_process(tracker, pid, 0, watch_exit);

    if (read_image(tracker, process)) {
        AUTO_FREE char *what = xasprintf("read the memory map of pid %d", pid);

        fail_in_kernel(err, what);
        tracker_remove(tracker, pid);
        return NULL;
    }
    return process;
}

struct process *tracker_add_unread(struct tracker *tracker, pid_t pid, uint64_t time)
{
    struct process *process = add_process(tracker, pid, time, true);
    AUTO_FREE char *name = proc_text(pid, "comm");

    begin_image(tracker, process, process_image_create(pid, time, NULL));
    snprintf(process->image->name, sizeof(process->image->name), "%s", name ?: "");
    return process;
}

static struct process *apply_fork(struct tracker *tracker, const struct change *change)
{
    /* The pid has been given out again. */
    tracker_remove(tracker, change->pid);

    struct process *parent = tracker_find(tracker, change->parent);

    if (!parent || !tracker->follow_children || !change->pid)
        return NULL;
    struct process_image *image = process_image_create(change->pid, change->time, parent->image);
    struct process *child = add_process(tracker, change->pid, change->time, true);

    child->parent = change->parent;
    begin_image(tracker, child, image);
    return child;
}

void tracker_add_descendants(struct tracker *tracker)
{
    AUTO_VEC pid_list pids = {0};
    struct error gone;

    if (!tracker->follow_children)
        return;
    vec_each (process, &tracker->processes)
        vec_push(&pids, process->pid);
    proc_add_descendants(&pids);
    vec_each (pid, &pids)
        if (!tracker_find(tracker, *pid))
            tracker_add(tracker, *pid, true, &gone);
}

bool tracker_lacks_a_main_thread(const struct tracker *tracker)
{
    vec_each (process, &tracker->processes) {
        pid_t live = proc_live_thread(process->pid);

        if (live && live != process->pid)
            return true;
    }
    return false;
}

void tracker_signal(const struct tracker *tracker, int signal)
{
    vec_each (process, &tracker->processes)
        syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0);
}

/* Whether the program has put a copy of a file's code in its place, as for huge pages. */
static bool is_moved_code(const struct process_image *image, const struct change *change)
{
    const struct mapping *old = process_image_find(image, change->region.start, change->time);

    return old && old->binary && change->region.end <= old->end &&
           (old->binary == image->program ||
            proc_maps_file(image->pid, old->binary->status.st_ino));
}

struct process *tracker_apply(struct tracker *tracker, const struct change *change)
{
    if (change->what == CHANGE_LOST) {
        vec_each (process, &tracker->processes)
            tracker_scan(tracker, process->image, change->time, NULL);
        tracker_add_descendants(tracker);
        return NULL;
    }
    struct process *process = tracker_find(tracker, change->pid);

    if (process && change->time < process->since)
        return NULL;
    if (change->what == CHANGE_FORK)
        return apply_fork(tracker, change);
    if (process && change->what == CHANGE_EXEC) {
        struct process_image *image = process_image_create(process->pid, change->time, NULL);

        snprintf(image->name, sizeof(image->name), "%s", change->text);
        image->root_fd = process->image->root_fd;
        begin_image(tracker, process, image);
        process->is_stub = false;
    } else if (process) {
        struct process_image *image = process->image;
        struct binary *binary =
            binary_cache_find(tracker->binaries, process->pid, image->root_fd, &change->region);

        if (binary || !is_moved_code(image, change))
            process_image_add_region(image, &change->region, binary, change->time);
        /* The kernel maps the program first. */
        image->program = image->program ?: binary;
    }
    return process;
}

void tracker_notice_exits(struct tracker *tracker)
{
    struct epoll_event event;

    while (epoll_wait(tracker->exits_fd, &event, 1, 0) > 0) {
        struct process *process = tracker_find(tracker, event.data.fd);

        if (process)
            process->exiting = true;
    }
}

struct process_image *tracker_image(const struct tracker *tracker, pid_t pid, uint64_t time)
{
    const uint64_t *latest = map_find(&tracker->images, pid);
    struct process_image *image = latest ? (struct process_image *)*latest : NULL;

    while (image && image->previous && image->since > time)
        image = image->previous;
    return image;
}

void tracker_prune(struct tracker *tracker)
{
    struct map kept = {0};

    vec_each (process, &tracker->processes) {
        *map_insert(&kept, process->pid, NULL) = (uintptr_t)process->image;
        *map_insert(&tracker->images, process->pid, NULL) =
            (uintptr_t)TAKE(process->image->previous);
        vec_deinit(&process->image->retired);
    }
    map_each (entry, &tracker->images)
        process_image_destroy((struct process_image *)entry->value);
    map_deinit(&tracker->images);
    tracker->images = kept;
}
