#include "heap/dump/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "heap/sorted.h"
#include "process/procfs.h"

/* The bits of an entry of /proc/PID/pagemap. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)
#define PAGEMAP_GUARD (1ULL << 58)
#define PAGEMAP_EXCLUSIVE (1ULL << 56)

enum {
    PAGEMAP_BATCH = 8192
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum vma_kind kind_of(const struct vma *vma)
{
    static const char *const shared_memory[] = {"/dev/zero", "/dev/shm/",    "/SYSV",
                                                "/memfd:",   "[anon_shmem:", "/anon_hugepage"};
    const char *path = vma->path;

    if (starts_with(path, "/memfd:memscope"))
        return VMA_MEMSCOPE;
    for (size_t i = 0; i < ARRAY_SIZE(shared_memory); i++)
        if (starts_with(path, shared_memory[i]) && vma->shared)
            return VMA_SHARED_MEMORY;
    if (!*path || !strcmp(path, "[heap]") || starts_with(path, "[anon:") ||
        starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage"))
        return VMA_ANONYMOUS;
    if (!strcmp(path, "[stack]"))
        return VMA_MAIN_STACK;
    if (*path != '/' || (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/")))
        return VMA_DEVICE;
    return VMA_FILE;
}

static void add_vma(struct address_space *space, const char *line)
{
    struct vma vma = {0};
    char access[5];
    unsigned major, minor;
    int path = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &vma.start,
               &vma.end, access, &vma.offset, &major, &minor, &vma.inode, &path) != 7)
        return;
    vma.device = makedev(major, minor);
    vma.path = xstrdup(line + path);
    vma.writable = access[1] == 'w';
    vma.executable = access[2] == 'x';
    vma.shared = access[3] == 's';
    vma.kind = kind_of(&vma);
    vec_push(&space->vmas, vma);
}

/* The library's private memory is the two mappings after its channel, which no core dump has. */
static bool is_librarys_own(const struct address_space *space, const char *flags)
{
    const struct vma *vma = vec_last(&space->vmas);

    if (vma->kind != VMA_ANONYMOUS || !strstr(flags, " dd"))
        return false;
    for (int back = 0; back < 2 && vma > space->vmas.items; back++) {
        if (vma[-1].end != vma->start || vma[-1].kind != VMA_MEMSCOPE)
            return false;
        if (starts_with((--vma)->path, "/memfd:memscope-channel"))
            return true;
    }
    return false;
}

static void read_field(struct address_space *space, const char *line)
{
    struct vma *vma = vec_last(&space->vmas);

    if (starts_with(line, "VmFlags:")) {
        if (strstr(line, " io") || strstr(line, " pf"))
            vma->kind = VMA_DEVICE;
        else if (is_librarys_own(space, line))
            vma->kind = VMA_MEMSCOPE;
        return;
    }
    uint64_t *size = starts_with(line, "Rss:")         ? &vma->resident
                     : starts_with(line, "Anonymous:") ? &vma->anonymous
                     : starts_with(line, "Swap:")      ? &vma->swapped
                     : strstr(line, "_Hugetlb:")       ? &vma->hugetlb
                                                       : NULL;

    if (size)
        *size += strtoull(strchr(line, ':') + 1, NULL, 10) << 10;
}

static void forget_vmas(struct address_space *space)
{
    vec_each (vma, &space->vmas)
        free(vma->path);
    vec_deinit(&space->vmas);
}

static int cannot_read(const struct address_space *space, struct error *err)
{
    if (errno == ENOENT || errno == ESRCH)
        return fail(err, "process %d has exited", space->tid);
    return fail(err, "cannot read the memory of process %d: %m; run as its user or as root",
                space->tid);
}

/* `name` is "maps" or "smaps". */
static int read_vmas(struct address_space *space, const char *name, struct error *err)
{
    int fd = proc_open(space->tid, name, O_RDONLY);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t size;

    if (!file)
        return cannot_read(space, err);
    forget_vmas(space);
    while (getline(&line, &size, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (*line < 'A' || *line > 'Z')
            add_vma(space, line);
        else if (space->vmas.count)
            read_field(space, line);
    }
    errno = ESRCH;
    return space->vmas.count ? 0 : cannot_read(space, err);
}

/*
 * process_vm_readv() is twice as fast as /proc/PID/mem. But it pins pages, and to pin one that a
 * fork left shared, the kernel gives the target a copy. It also heeds PROT_NONE.
 */
static int read_process(const struct address_space *space, const struct page_run *run,
                        uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    ssize_t got = run->exclusive ? process_vm_readv(space->tid, &local, 1, &remote, 1, 0) : 0;

    for (size_t done = MAX(got, 0); done < size; done += got) {
        got = pread(space->memory_fd, (char *)buffer + done, size - done, address + done);
        if (got == 0)
            return -1;
        if (got < 0) {
            got = MIN(size - done, space->page_size - (address + done) % space->page_size);
            memset((char *)buffer + done, 0, got);
        }
    }
    return 0;
}

int address_space_init(struct address_space *space, pid_t tid, struct error *err)
{
    *space = (struct address_space){.tid = tid, .page_size = getpagesize(), .read = read_process};
    space->memory_fd = proc_open(tid, "mem", O_RDONLY);
    return space->memory_fd < 0 ? cannot_read(space, err) : read_vmas(space, "maps", err);
}

void address_space_deinit(struct address_space *space)
{
    if (space->read == read_process)
        close_pointer(&space->memory_fd);
    forget_vmas(space);
    vec_deinit(&space->runs);
    space->read = NULL;
}

/* PAGEMAP_SCAN of Linux 6.7, which Debian 12's headers lack. */
struct pagemap_scan {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

/* Saves reading terabytes of empty entries for a sanitizer's shadow. It may not skip at all. */
static uint64_t skip_absent_pages(int pagemap_fd, uint64_t start, uint64_t end)
{
    const uint64_t present_or_swapped = 1 << 3 | 1 << 4;
    uint64_t first_region[3];
    struct pagemap_scan scan = {.size = sizeof(scan),
                                .start = start,
                                .end = end,
                                .regions = (uintptr_t)first_region,
                                .region_count = 1,
                                .max_pages = 1,
                                .any_of = present_or_swapped};
    int found = ioctl(pagemap_fd, _IOWR('f', 16, struct pagemap_scan), &scan);

    return found < 0 ? start : found ? first_region[0] : end;
}

static void add_page(struct address_space *space, const struct vma *vma, uint64_t address,
                     uint64_t entry)
{
    struct page_run page = {
        address, address + space->page_size, .resident = entry & PAGEMAP_PRESENT && !vma->hugetlb,
        .swapped = entry & PAGEMAP_SWAPPED, .exclusive = entry & PAGEMAP_EXCLUSIVE};
    struct page_run *last =
        address > vma->start && space->runs.count ? vec_last(&space->runs) : NULL;

    if (last && last->end == address && last->resident == page.resident &&
        last->swapped == page.swapped && last->exclusive == page.exclusive)
        last->end = page.end;
    else
        vec_push(&space->runs, page);
}

/* Without root, the zero page looks like one that a fork shares. Only smaps tells them apart. */
static void discount_zero_pages(struct address_space *space, const struct vma *vma, size_t first)
{
    uint64_t unexplained = vma->anonymous;

    for (struct page_run *run = space->runs.items + first; run <= vec_last(&space->runs); run++)
        if (run->resident && run->exclusive)
            unexplained -= MIN(unexplained, run->end - run->start);
    for (struct page_run *run = space->runs.items + first; run <= vec_last(&space->runs); run++) {
        if (run->resident && !run->exclusive) {
            run->resident = run->end - run->start <= unexplained;
            unexplained -= run->resident ? run->end - run->start : 0;
        }
    }
}

static int find_pages_of(struct address_space *space, const struct vma *vma, int pagemap_fd,
                         struct scan_limits *limits, struct error *err)
{
    uint64_t entries[PAGEMAP_BATCH], page = space->page_size;
    uint64_t unwanted = PAGEMAP_GUARD | (vma->shared ? 0 : PAGEMAP_FILE);
    size_t first_run = space->runs.count;

    for (uint64_t address = vma->start; address < vma->end;) {
        size_t count = MIN(PAGEMAP_BATCH, (vma->end - address) / page);
        ssize_t got = pread(pagemap_fd, entries, count * 8, address / page * 8);
        uint64_t any = 0;

        errno = got ? errno : ESRCH;
        if (got <= 0)
            return cannot_read(space, err);
        for (ssize_t i = 0; i < got / 8; i++, address += page) {
            any |= entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED);
            if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) && !(entries[i] & unwanted))
                add_page(space, vma, address, entries[i]);
        }
        if (!any && address < vma->end)
            address = skip_absent_pages(pagemap_fd, address, vma->end);
        if (limits_check_time(limits, "finding the target's pages", 0, 0, err))
            return -1;
    }
    if (!vma->shared && space->runs.count > first_run)
        discount_zero_pages(space, vma, first_run);
    return 0;
}

static bool may_hold_pointers(const struct vma *vma)
{
    if (vma->kind == VMA_DEVICE || vma->kind == VMA_MEMSCOPE ||
        (vma->kind == VMA_FILE && vma->executable && !vma->writable))
        return false;
    if (vma->shared)
        return vma->writable && (vma->resident || vma->hugetlb);
    return vma->anonymous || vma->swapped || vma->hugetlb;
}

int address_space_find_pages(struct address_space *space, struct scan_limits *limits,
                             struct error *err)
{
    AUTO_CLOSE int pagemap_fd = proc_open(space->tid, "pagemap", O_RDONLY);

    if (pagemap_fd < 0)
        return cannot_read(space, err);
    if (read_vmas(space, "smaps", err))
        return -1;
    vec_each (vma, &space->vmas)
        if (may_hold_pointers(vma) && find_pages_of(space, vma, pagemap_fd, limits, err))
            return -1;
    return 0;
}

struct presence address_space_presence(const struct address_space *space, uint64_t start,
                                       uint64_t end, size_t *cursor)
{
    const struct page_run *runs = space->runs.items;
    struct presence presence = {0};

    if (*cursor >= space->runs.count || runs[*cursor].end <= start ||
        (*cursor && runs[*cursor - 1].end > start))
        *cursor = first_ending_after(&space->runs, start);
    for (size_t i = *cursor; start < end && i < space->runs.count && runs[i].start < end; i++) {
        uint64_t bytes = MIN(end, runs[i].end) - MAX(start, runs[i].start);

        presence.resident += runs[i].resident ? bytes : 0;
        presence.swapped += runs[i].swapped ? bytes : 0;
    }
    return presence;
}

bool address_space_is_anonymous(const struct address_space *space, uint64_t start, uint64_t end)
{
    if (start >= end)
        return false;
    for (size_t i = first_ending_after(&space->vmas, start); i < space->vmas.count; i++) {
        const struct vma *vma = &space->vmas.items[i];

        if (vma->start > start || vma->kind != VMA_ANONYMOUS)
            return false;
        if (vma->end >= end)
            return true;
        start = vma->end;
    }
    return false;
}
