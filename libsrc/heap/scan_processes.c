/* A scan with no window: a profile of nothing but what the heap holds. */
#include <sys/utsname.h>
#include <time.h>

#include "base/units.h"
#include "heap/scan_state.h"
#include "profile/metric.h"

struct profile *scan_profile_create(void)
{
    struct profile *profile = profile_create();
    struct timespec now;
    struct utsname system;

    clock_gettime(CLOCK_REALTIME, &now);
    if (uname(&system) == 0)
        profile->host = profile_intern(profile, system.nodename);
    profile->start_unix_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
    profile->kinds = 1 << KIND_HEAP;
    profile->lacks |=
        LACKS_PEAK | LACKS_ALLOC | LACKS_TEMPORARY | LACKS_LIFETIMES | LACKS_METRIC(AT_EXIT);
    return profile;
}

uint32_t scan_add_process(const struct scan *scan, struct profile *profile)
{
    const struct profile_process *process = scan->profile->processes.items;

    vec_push(&profile->processes,
             {process->pid, profile_intern(profile, profile_text(scan->profile, process->name))});
    return profile->processes.count - 1;
}

void scan_profile_add(struct profile *profile, const struct scan *scan)
{
    const struct profile *own = scan->profile;

    if (!profile->command)
        profile->command = profile_intern(profile, profile_text(own, own->command));
    vec_each (region, &own->regions)
        profile->resident_bytes += region->resident;
    scan_export(scan, &(struct scan_target){profile, .process = scan_add_process(scan, profile)});
}

struct profile *scan_processes(const pid_t *pids, size_t count, uint64_t max_pause_ns,
                               struct progress *progress, struct error *err)
{
    AUTO_PROFILE struct profile *profile = scan_profile_create();
    struct scanner *scanner = scanner_create();
    bool failed = false;

    for (size_t i = 0; i < count && !failed; i++) {
        struct scan_request request = {pids[i], max_pause_ns, .progress = progress};
        struct scan *scan = scan_read(scanner, &request, err);

        failed = !scan || scan_analyse(scan, NULL, false, progress, err);
        if (!failed)
            scan_profile_add(profile, scan);
        scan_destroy(scan);
    }
    scanner_destroy(scanner);
    return failed ? NULL : TAKE(profile);
}
