/*
 * empty_probes PID LIBC: the least that uprobes can cost. Puts a program that does nothing on
 * malloc, its return and free, where memscope would put them, until it is ended.
 */
#include <bcc/libbpf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "allocators/sites.h"
#include "ebpf/uprobes/multi_link.h"

static int load_empty_program(int attach_type)
{
    const struct bpf_insn code[] = {BPF_MOV64_IMM(BPF_REG_0, 0), BPF_EXIT_INSN()};
    union bpf_attr attr;

    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_KPROBE;
    attr.expected_attach_type = attach_type;
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = 2;
    attr.license = (uintptr_t) "GPL";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

/* A link is the cheaper kind of probe; older kernels have only perf events. */
static void attach(pid_t pid, const char *path, uint64_t offset, bool is_return)
{
    struct multi_link link = {
        .program = load_empty_program(ATTACH_UPROBE_MULTI),
        .pid = pid,
        .path = path,
        .offsets = &offset,
        .count = 1,
        .on_return = is_return,
    };

    if (multi_link_create(&link) < 0 &&
        bpf_attach_uprobe(load_empty_program(0), is_return ? BPF_PROBE_RETURN : BPF_PROBE_ENTRY,
                          "empty", path, offset, pid, 0) < 0)
        err(1, "cannot probe %s", path);
}

static uint64_t offset_of(const struct module_sites *found, enum site_role role, const char *name)
{
    for (size_t i = 0; i < found->sites.count; i++) {
        const struct site *site = &found->sites.items[i];

        if (site->role == role && strcmp(site->name, name) == 0)
            return site->offset;
    }
    errx(1, "no place to probe %s", name);
}

int main(int argc, char **argv)
{
    struct module_sites found = {0};
    struct error error;

    if (argc != 3)
        errx(2, "usage: empty_probes PID LIBC");

    pid_t pid = atoi(argv[1]);
    const char *path = argv[2];
    struct module *libc = module_open(open(path, O_RDONLY), path, -1, &error);

    if (!libc)
        errx(1, "%s", error.message);
    sites_find(symbolizer_create(), libc, &(struct site_request){.standard = true}, &found);
    attach(pid, path, offset_of(&found, SITE_ALLOC, "malloc"), false);
    attach(pid, path, offset_of(&found, SITE_ALLOC, "malloc"), true);
    attach(pid, path, offset_of(&found, SITE_FREE, "free"), false);
    puts("attached");
    fflush(stdout);
    return pause();
}
