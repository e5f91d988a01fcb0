#include "process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/map.h"

enum {
    MAX_TEXT = 8192,
    STOP_PAUSE_US = 100,
    STOP_PAUSES = 30000,
};

int proc_open(pid_t pid, const char *file, int flags)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, file);

    return open(path, flags | O_CLOEXEC);
}

static FILE *open_stream(pid_t pid, const char *file)
{
    int fd = proc_open(pid, file, O_RDONLY);

    return fd < 0 ? NULL : fdopen(fd, "r");
}

static void list_numbers(const char *path, pid_list *numbers)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (atoi(entry->d_name) > 0)
            vec_push(numbers, atoi(entry->d_name));
    if (folder)
        closedir(folder);
}

void proc_threads(pid_t pid, pid_list *threads)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

    list_numbers(path, threads);
}

pid_t proc_live_thread(pid_t pid)
{
    AUTO_VEC pid_list threads = {0};

    /* A thread that has exited has no memory. */
    if (proc_status(pid, "VmSize") >= 0)
        return pid;
    proc_threads(pid, &threads);
    vec_each (tid, &threads)
        if (proc_status(*tid, "VmSize") >= 0)
            return *tid;
    return 0;
}

void proc_add_descendants(pid_list *pids)
{
    AUTO_VEC pid_list all = {0}, parents = {0};
    struct map listed = {0};

    list_numbers("/proc", &all);
    vec_each (pid, &all)
        vec_push(&parents, proc_status(*pid, "PPid"));
    vec_each (pid, pids)
        map_insert(&listed, *pid, NULL);
    for (size_t known = 0; pids->items && known < pids->count; known++)
        for (size_t i = 0; i < parents.count; i++)
            if (parents.items[i] == pids->items[known] && !map_find(&listed, all.items[i]) &&
                all.items[i] != getpid()) {
                map_insert(&listed, all.items[i], NULL);
                vec_push(pids, all.items[i]);
            }
    map_deinit(&listed);
}

int64_t proc_status(pid_t pid, const char *field)
{
    AUTO_FCLOSE FILE *file = open_stream(pid, "status");
    AUTO_FREE char *line = NULL;
    size_t size, length = strlen(field);

    while (file && getline(&line, &size, file) > 0)
        if (!strncmp(line, field, length) && line[length] == ':')
            return strtoll(strrchr(line, '\t') ?: line + length + 1, NULL, 10);
    return -1;
}

char *proc_text(pid_t pid, const char *file)
{
    AUTO_CLOSE int fd = proc_open(pid, file, O_RDONLY);
    char text[MAX_TEXT];
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

    while (size > 0 && (text[size - 1] == '\0' || text[size - 1] == '\n'))
        size--;
    if (size <= 0)
        return NULL;
    for (ssize_t i = 0; i < size; i++)
        text[i] = text[i] ?: ' ';
    text[size] = '\0';
    return xstrdup(text);
}

uint64_t proc_auxv(pid_t pid, uint64_t type)
{
    AUTO_FCLOSE FILE *file = open_stream(pid, "auxv");
    uint64_t entry[2];

    while (file && fread(entry, sizeof(entry), 1, file) == 1)
        if (entry[0] == type)
            return entry[1];
    return 0;
}

char *proc_variable(pid_t pid, const char *name)
{
    AUTO_FCLOSE FILE *file = open_stream(pid, "environ");
    AUTO_FREE char *entry = NULL;
    size_t size, length = strlen(name);

    while (file && getdelim(&entry, &size, '\0', file) > 0)
        if (!strncmp(entry, name, length) && entry[length] == '=')
            return xstrdup(entry + length + 1);
    return NULL;
}

void each_region_in(FILE *file, region_visitor *visit, void *context)
{
    AUTO_FREE char *line = NULL;
    size_t size;

    while (getline(&line, &size, file) > 0) {
        struct region region;
        char access[5];
        unsigned major, minor;
        int path = 0;

        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                   &region.start, &region.end, access, &region.offset, &major, &minor,
                   &region.inode, &path) != 7)
            continue;
        region.is_code = access[2] == 'x';
        region.device = makedev(major, minor);
        region.path = line + path;
        visit(&region, context);
    }
}

int proc_each_region(pid_t tid, region_visitor *visit, void *context)
{
    AUTO_FCLOSE FILE *file = open_stream(tid, "maps");

    if (file)
        each_region_in(file, visit, context);
    return file ? 0 : -1;
}

static void clear_if_mapped(const struct region *region, void *inode)
{
    if (region->inode == *(uint64_t *)inode)
        *(uint64_t *)inode = 0;
}

bool proc_maps_file(pid_t pid, uint64_t inode)
{
    return inode && proc_each_region(proc_live_thread(pid), clear_if_mapped, &inode) == 0 && !inode;
}

static int64_t kilobytes(const char *status, const char *field)
{
    const char *line = strstr(status, field);

    return line ? strtoll(line + strlen(field), NULL, 10) * 1024 : 0;
}

bool proc_memory(pid_t pid, struct proc_memory *memory)
{
    AUTO_FREE char *status = proc_text(proc_live_thread(pid), "status");

    if (!status)
        return false;
    *memory = (struct proc_memory){
        .resident = kilobytes(status, "\nVmRSS:"),
        .private = kilobytes(status, "\nRssAnon:") + kilobytes(status, "\nRssShmem:"),
        .highest = kilobytes(status, "\nVmHWM:"),
    };
    return memory->resident;
}

void proc_await_stop(pid_t tid)
{
    for (int i = 0; i < STOP_PAUSES; i++, usleep(STOP_PAUSE_US)) {
        AUTO_FREE char *stat = proc_text(tid, "stat");
        const char *name_end = stat ? strrchr(stat, ')') : NULL;

        if (!name_end || strchr("TtZX", name_end[2]))
            return;
    }
}
