/*
 * mlockall(MCL_CURRENT) would make the sessions' memory resident, and charge all of it to the
 * program's RLIMIT_MEMLOCK. So the program's own mappings are locked one by one instead.
 * MCL_FUTURE would do the same to a later session.
 */
#include "preload/library/memory_locks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include "preload/library/current_session.h"
#include "preload/library/next.h"

/* As last found out, since a sandbox may forbid the question. */
static _Atomic bool locks_future;

static void *map_raw(void *place, size_t size, int flags, int fd)
{
    unsigned long result = raw_syscall(SYS_mmap, place, size, PROT_READ | PROT_WRITE, flags, fd);

    return result > -4096UL ? NULL : (void *)result;
}

/* Only a locked page cannot be dropped. */
static void ask_if_future_is_locked(void)
{
    void *page = map_raw(NULL, 1, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    if (!page)
        return;
    store_relaxed(&locks_future, raw_syscall(SYS_madvise, page, 1, MADV_DONTNEED) == -EINVAL);
    raw_syscall(SYS_munmap, page, 1);
}

void *map_unlocked(void *place, size_t size, int flags, int fd)
{
    bool may_unlock = !load_relaxed(&is_sandboxed);

    if (may_unlock)
        ask_if_future_is_locked();
    if (!load_relaxed(&locks_future))
        return map_raw(place, size, flags | (place ? MAP_FIXED : 0), fd);

    /* One page fits the program's limit, and a mapping stays unlocked as it grows. */
    void *page = may_unlock ? map_raw(NULL, 1, flags, fd) : NULL;

    if (!page)
        return NULL;
    raw_syscall(SYS_munlock, page, 1);

    unsigned long grown =
        raw_syscall(SYS_mremap, page, 1, size, MREMAP_MAYMOVE | (place ? MREMAP_FIXED : 0), place);

    if (grown <= -4096UL)
        return (void *)grown;
    raw_syscall(SYS_munmap, page, 1);
    return NULL;
}

/* Gives 0, or minus an error's number. */
typedef long range_visitor(uintptr_t start, uintptr_t end, void *context);

/* A mapping of the program's may have merged with either end of a session's memory. */
static long visit_outside_sessions(range_visitor *visit, void *context, uintptr_t start,
                                   uintptr_t end)
{
    while (start < end) {
        uintptr_t stop = end, resume = end;

        for (size_t i = 0; i < KEPT_SESSIONS; i++) {
            uintptr_t low = (uintptr_t)sessions[i].memory, high = low + sessions[i].size;

            if (low && high > start && low < stop) {
                stop = low;
                resume = high;
            }
        }

        long error = start < stop ? visit(start, stop, context) : 0;

        if (error)
            return error;
        start = resume;
    }
    return 0;
}

/* Each line of the memory map begins with "START-END ". */
static long each_range(range_visitor *visit, void *context)
{
    int fd = raw_syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    uintptr_t bounds[2] = {0};
    size_t field = 0;
    char text[1024] = "";
    long error = 0, size = 0;

    if (fd < 0)
        return fd;
    while (!error && (size = raw_syscall(SYS_read, fd, text, sizeof(text))) > 0) {
        for (const char *letter = text; !error && letter < text + size; letter++) {
            if (*letter == '\n') {
                /* The vsyscall page is the kernel's. */
                if ((intptr_t)bounds[0] >= 0)
                    error = visit_outside_sessions(visit, context, bounds[0], bounds[1]);
                bounds[0] = bounds[1] = field = 0;
            } else if (*letter == '-' || *letter == ' ') {
                field++;
            } else if (field < 2) {
                bounds[field] =
                    bounds[field] << 4 | (*letter <= '9' ? *letter - '0' : *letter - 'a' + 10);
            }
        }
    }
    raw_syscall(SYS_close, fd);
    return error ?: size;
}

/* Fails at the limit, and touches no page. */
static long lock_on_fault(uintptr_t start, uintptr_t end, void *context)
{
    (void)context;
    return raw_syscall(SYS_mlock2, start, end - start, MLOCK_ONFAULT);
}

/* Like mlockall, it passes over pages that cannot be touched. */
static long lock_now(uintptr_t start, uintptr_t end, void *context)
{
    (void)context;
    raw_syscall(SYS_mlock, start, end - start);
    return 0;
}

static long add_size(uintptr_t start, uintptr_t end, void *total)
{
    *(uint64_t *)total += end - start;
    return 0;
}

/* Asked first, since a call that fails must lock nothing. */
static bool fits_limit(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3] = {0};
    struct rlimit limit = {0};
    uint64_t total = 0;

    raw_syscall(SYS_capget, &header, capabilities);
    raw_syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    return capabilities[0].effective & CAP_TO_MASK(CAP_IPC_LOCK) ||
           (!each_range(add_size, &total) && total <= limit.rlim_cur);
}

EXPORT int mlockall(int flags)
{
    current_session();
    store_relaxed(&locks_future, flags & MCL_FUTURE);
    if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) ||
        !(sessions[0].memory || sessions[1].memory) || load_relaxed(&is_sandboxed) ||
        !fits_limit() || each_range(lock_on_fault, NULL))
        return next.mlockall(flags);
    if (!(flags & MCL_ONFAULT))
        each_range(lock_now, NULL);
    return flags & MCL_FUTURE ? next.mlockall(flags & ~MCL_CURRENT) : 0;
}
