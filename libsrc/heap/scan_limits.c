#include "heap/scan_limits.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/units.h"
#include "process/procfs.h"

/*
 * Small blocks come first, and are read several times slower than large ones. So a forecast needs a
 * fair sample and a wide margin.
 */
enum {
    SAMPLE_PART_OF_PAUSE = 10,
    SAMPLE_BYTES = 16 << 20,
    FORECAST_MARGIN = 6,
};

int limits_check_time(struct scan_limits *limits, const char *what, uint64_t done, uint64_t total,
                      struct error *err)
{
    if (limits->deadline_ns && monotonic_ns() >= limits->deadline_ns) {
        limits->exceeded = true;
        return fail(err,
                    "the scan would stop the target for more than %g s, so it runs on unscanned; "
                    "raise --max-pause",
                    (double)limits->max_pause_ns / NS_PER_SECOND);
    }
    if (progress_step(limits->progress, what, done, total))
        return 0;
    limits->exceeded = true;
    return fail(err, "the scan was interrupted");
}

int limits_check_pace(struct scan_limits *limits, uint64_t start_ns, uint64_t now_ns, uint64_t done,
                      uint64_t total, struct error *err)
{
    if (now_ns >= limits->deadline_ns || done < SAMPLE_BYTES ||
        now_ns - start_ns < limits->max_pause_ns / SAMPLE_PART_OF_PAUSE)
        return 0;
    double left_ns = limits->deadline_ns - now_ns;
    double rest_ns = (double)(now_ns - start_ns) * (total - done) / done;
    double seconds = (limits->max_pause_ns - left_ns + rest_ns) / NS_PER_SECOND;

    if (rest_ns <= FORECAST_MARGIN * left_ns)
        return 0;
    limits->exceeded = true;
    return fail(err,
                "the scan would stop the target for about %.*f s, so it runs on unscanned; "
                "raise --max-pause to %.0fs",
                seconds < 10 ? 2 : 0, seconds, ceil(2 * seconds));
}

int limits_check_memory(struct scan_limits *limits, uint64_t needed, struct error *err)
{
    if (needed <= limits->memory)
        return 0;
    limits->exceeded = true;
    return fail(err,
                "the scan needs more than the %" PRIu64 " MiB that memscope's cgroup and the "
                "machine can spare; run memscope outside the target's cgroup, or free some memory",
                limits->memory >> 20);
}

/* The number after `key` at the start of a line of the file; `otherwise` if there is none. */
static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t otherwise)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[128];
    uint64_t number;

    while (file && fgets(line, sizeof(line), file))
        if (!strncmp(line, key, strlen(key)) &&
            sscanf(line + strlen(key), "%" SCNu64, &number) == 1)
            return number;
    return otherwise;
}

static const struct cgroup_version {
    const char *marker; /* in /proc/PID/cgroup, before the path */
    const char *mount, *limits[2], *usage, *reclaimable;
} cgroup_versions[] = {
    {"0::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "inactive_file "},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
     "memory.usage_in_bytes",
     "total_inactive_file "},
};

/* A limit on any ancestor binds too. A container sees only the end of its own path. */
static uint64_t cgroup_headroom(const struct cgroup_version *version, char *cgroup)
{
    uint64_t least = UINT64_MAX;

    for (char *slash = cgroup + strlen(cgroup); slash; slash = strrchr(cgroup, '/')) {
        *slash = '\0';
        AUTO_FREE char *folder = xasprintf("%s%s", version->mount, cgroup);
        uint64_t limit = read_number(folder, version->limits[0], "", UINT64_MAX);
        uint64_t other_limit = read_number(folder, version->limits[1], "", UINT64_MAX);
        uint64_t used = read_number(folder, version->usage, "", 0);
        uint64_t reclaimable = read_number(folder, "memory.stat", version->reclaimable, 0);

        limit = MIN(limit, other_limit);
        used -= MIN(used, reclaimable);
        least = MIN(least, limit - MIN(limit, used));
    }
    return least;
}

uint64_t memory_headroom(pid_t pid)
{
    AUTO_FREE char *list = proc_text(pid, "cgroup");
    uint64_t least = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10;

    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        for (size_t i = 0; i < ARRAY_SIZE(cgroup_versions); i++) {
            char *marker = strstr(line, cgroup_versions[i].marker);
            uint64_t room = marker ? cgroup_headroom(&cgroup_versions[i],
                                                     marker + strlen(cgroup_versions[i].marker))
                                   : UINT64_MAX;

            least = MIN(least, room);
        }
    }
    return least;
}
