#include "process/oom_watch.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"
#include "process/procfs.h"

static const uint64_t update_period_ns = NS_PER_SECOND;

/* The nearest such file at or above a cgroup. A container sees only the end of its own path. */
static char *find_upwards(const char *mount, char *cgroup, const char *file)
{
    for (char *slash = cgroup + strlen(cgroup); slash; slash = strrchr(cgroup, '/')) {
        *slash = '\0';
        AUTO_FREE char *path = xasprintf("%s%s/%s", mount, cgroup, file);

        if (access(path, R_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

/* The root of version 2 has no counter of its own; the machine's is in the same format. */
static char *find_counter(pid_t pid)
{
    AUTO_FREE char *list = proc_text(pid, "cgroup");
    char *path = NULL;

    for (char *rest = list, *line; !path && (line = strsep(&rest, "\n"));) {
        char *version_1 = strstr(line, ":memory:");

        if (version_1)
            path = find_upwards("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                                "memory.oom_control");
        else if (strncmp(line, "0::", strlen("0::")) == 0)
            path = find_upwards("/sys/fs/cgroup", line + strlen("0::"), "memory.events");
    }
    return path ?: xstrdup("/proc/vmstat");
}

static int64_t read_kills(const char *path)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[128];
    int64_t kills;

    while (file && fgets(line, sizeof(line), file))
        if (sscanf(line, "oom_kill %" SCNd64, &kills) == 1)
            return kills;
    return 0;
}

void oom_watch_set(struct oom_watch *watch, pid_t pid)
{
    AUTO_FREE char *path = find_counter(pid);
    int64_t kills = read_kills(path);

    /* Version 1 shows a process that is exiting in the root cgroup. */
    if (!proc_live_thread(pid))
        return;
    if (watch->counter_path && strcmp(path, watch->counter_path) == 0) {
        /* The newest count may have this very process in it, which has yet to die. */
        watch->survived = watch->last_seen;
    } else {
        free(watch->counter_path);
        watch->counter_path = TAKE(path);
        watch->survived = kills;
    }
    watch->pid = pid;
    watch->last_seen = kills;
    watch->next_update_ns = monotonic_ns() + update_period_ns;
}

void oom_watch_update(struct oom_watch *watch)
{
    if (watch->pid && monotonic_ns() >= watch->next_update_ns)
        oom_watch_set(watch, watch->pid);
}

bool oom_watch_fired(const struct oom_watch *watch)
{
    return watch->counter_path && read_kills(watch->counter_path) > watch->survived;
}

void oom_watch_deinit(struct oom_watch *watch)
{
    free(watch->counter_path);
    *watch = (struct oom_watch){0};
}
