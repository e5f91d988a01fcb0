#include "ebpf/sideband.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "ebpf/running_kernel.h"

enum {
    BUFFER_SIZE = 256 << 10,
    MAX_RECORD = PATH_MAX + 128,
};

/* Each record ends with its time. */
union record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid;
    } fork;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[];
    } comm;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
        char path[];
    } map;
    char bytes[UINT16_MAX + 1];
};

static int open_buffer(struct sideband *sideband, int cpu, struct error *err)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    AUTO_CLOSE int fd =
        syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0 && errno == ENODEV) /* the CPU is offline */
        return 0;
    if (fd < 0)
        return fail_in_kernel(err, "follow processes with perf events");
    void *page = mmap(NULL, sideband->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page == MAP_FAILED)
        return fail(
            err,
            "cannot lock %zu KiB for each CPU's perf events: %m; raise the limit with ulimit -l",
            sideband->size >> 10);
    vec_push(&sideband->buffers, (struct sideband_buffer){TAKE_FD(fd), page});
    return 0;
}

int sideband_init(struct sideband *sideband, struct error *err)
{
    *sideband = (struct sideband){.size = getpagesize() + BUFFER_SIZE};
    for (int cpu = 0; cpu < get_nprocs_conf(); cpu++)
        if (open_buffer(sideband, cpu, err))
            return -1;
    return 0;
}

void sideband_deinit(struct sideband *sideband)
{
    vec_each (buffer, &sideband->buffers) {
        munmap(buffer->page, sideband->size);
        close(buffer->fd);
    }
    vec_deinit(&sideband->buffers);
}

static void translate(const union record *record, change_list *changes)
{
    struct change change = {.pid = record->fork.pid};
    uint32_t type = record->header.type;

    memcpy(&change.time, record->bytes + record->header.size - 8, 8);
    if (type == PERF_RECORD_FORK && record->fork.pid == record->fork.tid) {
        change.what = CHANGE_FORK;
        change.parent = record->fork.parent;
    } else if (type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        change.what = CHANGE_EXEC;
        change.text = xstrdup(record->comm.name);
    } else if (type == PERF_RECORD_MMAP2) {
        change.what = CHANGE_CODE;
        change.text = xstrdup(record->map.path);
        change.region = (struct region){
            .start = record->map.start,
            .end = record->map.start + record->map.size,
            .offset = record->map.offset,
            .device = makedev(record->map.major, record->map.minor),
            .inode = record->map.inode,
            .path = change.text,
        };
    } else if (type == PERF_RECORD_LOST) {
        change.what = CHANGE_LOST;
    } else {
        return;
    }
    vec_push(changes, change);
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t place, void *to, size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t start = place % page->data_size, first = MIN(size, page->data_size - start);

    memcpy(to, data + start, first);
    memcpy((char *)to + first, data, size - first);
}

void sideband_drain(struct sideband *sideband, change_list *changes)
{
    union record record;

    vec_each (buffer, &sideband->buffers) {
        struct perf_event_mmap_page *page = buffer->page;
        uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

        /* The kernel tells of dropped records only with the next that fits, which may never come.
         */
        if (head - page->data_tail > page->data_size - MAX_RECORD)
            vec_push(changes, {.what = CHANGE_LOST, .time = kernel_now()});
        for (uint64_t tail = page->data_tail; tail < head; tail += record.header.size) {
            copy_out(page, tail, &record, sizeof(record.header));
            copy_out(page, tail, &record, record.header.size);
            translate(&record, changes);
        }
        __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
    }
}
