#include "ebpf/uprobes/multi_link.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int multi_link_create(const struct multi_link *link)
{
    struct {
        uint32_t program, target, attach_type, link_flags;
        const void *path, *offsets, *counters, *cookies;
        uint32_t count, on_return, pid, padding;
    } request = {
        .program = link->program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = link->path,
        .offsets = link->offsets,
        .cookies = link->cookies,
        .count = link->count,
        .on_return = link->on_return,
        .pid = link->pid,
    };

    return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}
