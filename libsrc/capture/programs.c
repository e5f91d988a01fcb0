#include "capture/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "capture/multi_link.h"

/* A program named so belongs to the tracepoint that the rest of its name gives. */
#define TRACEPOINT_PREFIX "tp_"
#define PROBE_PROGRAM "on_probe"

enum {
    LOG_SIZE = 16 << 20
};

static void put_in_descriptors(struct bpf_insn *code, size_t count, const struct tables *tables)
{
    for (struct bpf_insn *at = code; at < code + count; at++)
        if (at->code == (BPF_LD | BPF_DW) && at->src_reg && (uint32_t)at->imm < TABLE_COUNT)
            at->imm = tables->fds[at->imm];
}

/* The verifier gives its reason last, before a line of statistics. */
static const char *last_reason(char *log)
{
    char *end = strstr(log, "\nprocessed ") ?: log + strlen(log);

    *end = '\0';
    return strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
}

static int load(const struct compiled_program *program, const struct tables *tables,
                enum bpf_prog_type type, bool multi, struct error *err)
{
    size_t count = program->code.count;
    AUTO_FREE struct bpf_insn *code = xmemdup(program->code.items, count * sizeof(*code));
    AUTO_FREE char *log = xcalloc(LOG_SIZE, 1);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = LOG_SIZE);

    if (type == BPF_PROG_TYPE_KPROBE && multi)
        options.expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI;
    put_in_descriptors(code, count, tables);

    int fd = bpf_prog_load(type, program->name, "GPL", code, count, &options);

    if (fd >= 0)
        return fd;
    if (!*log)
        return fail_in_kernel(err, "load the BPF programs");
    return fail(err, "the kernel rejects the BPF program %s (%s); check that it is not locked down",
                program->name, last_reason(log));
}

static int attach(struct programs *programs, const char *tracepoint, int program, struct error *err)
{
    AUTO_FREE char *what = xasprintf("attach to the kernel's tracepoint %s", tracepoint);
    int link = bpf_raw_tracepoint_open(tracepoint, program);

    if (link < 0)
        return fail_in_kernel(err, what);
    vec_push(&programs->links, link);
    return 0;
}

int programs_init(struct programs *programs, const struct compiler *compiler,
                  const struct tables *tables, bool multi, struct error *err)
{
    *programs = (struct programs){.on_probe = -1};
    vec_each (program, &compiler->programs) {
        bool traces = !strncmp(program->name, TRACEPOINT_PREFIX, strlen(TRACEPOINT_PREFIX));
        bool probes = !strcmp(program->name, PROBE_PROGRAM);
        bool walks = probes || !strcmp(program->name, "walk_stack");
        int fd = load(program, tables, probes ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_RAW_TRACEPOINT,
                      multi, err);

        if (fd < 0)
            return -1;
        vec_push(&programs->loaded, fd);
        if (traces && attach(programs, program->name + strlen(TRACEPOINT_PREFIX), fd, err))
            return -1;
        if (probes)
            programs->on_probe = fd;
        if (walks &&
            table_put(tables->fds[probes ? TABLE_PROBE_WALKER : TABLE_WALKER], &(uint32_t){0}, &fd))
            return fail_in_kernel(err, "link the BPF programs");
    }
    return 0;
}

int programs_load_for_events(struct programs *programs, const struct compiler *compiler,
                             const struct tables *tables)
{
    /* The programs of one array must all be attached in one way. */
    int walker = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, 4, 4, 1, NULL), fd = -1;
    struct tables own = *tables;
    struct error ignored;

    if (walker < 0)
        return -1;
    vec_push(&programs->own_tables, walker);
    own.fds[TABLE_PROBE_WALKER] = walker;
    vec_each (program, &compiler->programs)
        if (!strcmp(program->name, PROBE_PROGRAM))
            fd = load(program, &own, BPF_PROG_TYPE_KPROBE, false, &ignored);
    if (fd < 0)
        return -1;
    vec_push(&programs->loaded, fd);
    return table_put(walker, &(uint32_t){0}, &fd) ?: fd;
}

void programs_detach(struct programs *programs)
{
    vec_each (link, &programs->links)
        close(*link);
    vec_deinit(&programs->links);
}

void programs_deinit(struct programs *programs)
{
    programs_detach(programs);
    vec_each (fd, &programs->loaded)
        close(*fd);
    vec_each (fd, &programs->own_tables)
        close(*fd);
    vec_deinit(&programs->loaded);
    vec_deinit(&programs->own_tables);
}

uint64_t programs_skipped(const struct programs *programs)
{
    uint64_t skipped = 0;

    vec_each (fd, &programs->loaded) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);

        if (bpf_obj_get_info_by_fd(*fd, &info, &size) == 0)
            skipped += info.recursion_misses;
    }
    return skipped;
}
