#include "ebpf/uprobes/breakpoints.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/arch.h"

enum {
    BREAKPOINT_SIZE = sizeof(ARCH_BREAKPOINT) - 1
};

/* 0 if the probe lies outside the mapping. */
static uint64_t address_of(const struct mapping *mapping, const struct probe *probe)
{
    uint64_t into = probe->offset - mapping->offset;

    return into < mapping->end - mapping->start ? mapping->start + into : 0;
}

/* False if either cannot be read. */
static bool read_both(int memory, const struct mapping *mapping, const struct probe_set *set,
                      const struct probe *probe, char *now, char *original)
{
    uint64_t address = address_of(mapping, probe);

    return address && pread(memory, now, BREAKPOINT_SIZE, address) == BREAKPOINT_SIZE &&
           pread(set->file_fd, original, BREAKPOINT_SIZE, probe->offset) == BREAKPOINT_SIZE;
}

struct breakpoint_count breakpoints_count(pid_t pid, const struct mapping *mapping,
                                          const struct probe_set *set)
{
    AUTO_CLOSE int memory = proc_open(proc_live_thread(pid), "mem", O_RDONLY);
    struct breakpoint_count count = {0};
    char now[BREAKPOINT_SIZE], original[BREAKPOINT_SIZE];

    vec_each (probe, &set->probes)
        if (read_both(memory, mapping, set, probe, now, original))
            ++*(memcmp(now, original, BREAKPOINT_SIZE) ? &count.present : &count.missing);
    return count;
}

size_t breakpoints_remove(pid_t pid, const struct mapping *mapping, const struct probe_set *set,
                          struct address_range range)
{
    AUTO_CLOSE int memory = proc_open(proc_live_thread(pid), "mem", O_RDWR);
    char now[BREAKPOINT_SIZE], original[BREAKPOINT_SIZE];
    size_t removed = 0;

    vec_each (probe, &set->probes) {
        uint64_t address = address_of(mapping, probe);

        if (address >= range.start && address < range.end &&
            read_both(memory, mapping, set, probe, now, original) &&
            memcmp(now, ARCH_BREAKPOINT, BREAKPOINT_SIZE) == 0)
            removed += pwrite(memory, original, BREAKPOINT_SIZE, address) > 0;
    }
    return removed;
}

struct address_range breakpoints_range(const struct mapping *mapping, const struct probe_set *set)
{
    struct address_range range = {0};

    vec_each (probe, &set->probes) {
        uint64_t address = address_of(mapping, probe);

        if (address)
            range = (struct address_range){MIN(range.start ?: address, address),
                                           MAX(range.end, address + BREAKPOINT_SIZE)};
    }
    return range;
}
