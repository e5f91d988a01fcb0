#include "ebpf/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "ebpf/uprobes/multi_link.h"
#include "profile/profile.h"

/* A program named so belongs to the tracepoint that the rest of its name gives. */
#define TRACEPOINT_PREFIX "tp_"
/* These belong to functions of the kernel: see programs_trace_functions(). */
#define ENTRY_PREFIX "fentry_"
#define EXIT_PREFIX "fexit_"
#define PROBE_PROGRAM "on_probe"
#define PYTHON_PROGRAM "walk_python"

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

static bool has_prefix(const struct compiled_program *program, const char *prefix)
{
    return !strncmp(program->name, prefix, strlen(prefix));
}

static int load(const struct compiled_program *program, const struct tables *tables,
                struct purpose purpose, struct error *err)
{
    size_t count = program->code.count;
    AUTO_FREE struct bpf_insn *code = xmemdup(program->code.items, count * sizeof(*code));
    AUTO_FREE char *log = xcalloc(LOG_SIZE, 1);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = LOG_SIZE,
                .expected_attach_type = purpose.attach_type, .attach_btf_id = purpose.function);

    put_in_descriptors(code, count, tables);

    int fd = bpf_prog_load(purpose.type, program->name, "GPL", code, count, &options);

    if (fd >= 0)
        return fd;
    /* The descriptor is made last, when the verifier has already written its log. */
    if (!*log || errno == EMFILE || errno == ENFILE)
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

/*
 * The kernel skips a program that interrupts itself, as when RCU frees a batch in the middle of
 * another free, and those objects would look like leaks. Of two copies, only one can be under way.
 * The copy that comes second finds the block gone, and does nothing.
 */
static bool needs_two_copies(const struct compiled_program *program)
{
    return !strcmp(program->name, "tp_kfree") || !strcmp(program->name, "tp_kmem_cache_free") ||
           !strcmp(program->name, "tp_mm_page_free");
}

static int attach_twice(struct programs *programs, const struct compiled_program *program,
                        const struct tables *tables, struct error *err)
{
    for (int copy = 0; copy < 2; copy++) {
        /* Its link keeps it loaded. It is not in `loaded`, since its skipped hits are no loss. */
        AUTO_CLOSE int fd =
            load(program, tables, (struct purpose){.type = BPF_PROG_TYPE_RAW_TRACEPOINT}, err);

        if (fd < 0 || attach(programs, program->name + strlen(TRACEPOINT_PREFIX), fd, err))
            return -1;
    }
    return 0;
}

static int set_walker(struct programs *programs, int table, struct purpose purpose, int program)
{
    vec_push(&programs->lacking_python, {table, purpose});
    return table_put(table, &(uint32_t){NATIVE_WALKER}, &program);
}

int programs_init(struct programs *programs, const struct compiler *compiler,
                  const struct tables *tables, bool multi, struct error *err)
{
    *programs = (struct programs){.on_probe = -1};
    vec_each (program, &compiler->programs) {
        if (has_prefix(program, ENTRY_PREFIX) || has_prefix(program, EXIT_PREFIX) ||
            has_prefix(program, PYTHON_PROGRAM))
            continue;
        if (needs_two_copies(program)) {
            if (attach_twice(programs, program, tables, err))
                return -1;
            continue;
        }
        bool traces = has_prefix(program, TRACEPOINT_PREFIX);
        bool probes = !strcmp(program->name, PROBE_PROGRAM);
        bool walks = probes || !strcmp(program->name, "walk_stack");
        struct purpose purpose = {
            .type = probes ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_RAW_TRACEPOINT,
            .attach_type = probes && multi ? ATTACH_UPROBE_MULTI : 0,
        };
        int fd = load(program, tables, purpose, err);

        if (fd < 0)
            return -1;
        vec_push(&programs->loaded, fd);
        if (traces && attach(programs, program->name + strlen(TRACEPOINT_PREFIX), fd, err))
            return -1;
        if (probes)
            programs->on_probe = fd;
        if (walks && set_walker(programs, tables->fds[probes ? TABLE_PROBE_WALKER : TABLE_WALKER],
                                purpose, fd))
            return fail_in_kernel(err, "link the BPF programs");
    }
    return 0;
}

/*
 * Loads a program whose tail calls lead to itself. It gets a table of its own for that, since the
 * programs of one table must all be attached in one way.
 */
static int load_apart(struct programs *programs, const struct compiler *compiler,
                      const struct tables *tables, const char *name, struct purpose purpose)
{
    int walker = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, 4, 4, WALKER_SLOTS, NULL), fd = -1;
    struct tables own = *tables;
    struct error ignored;

    if (walker < 0)
        return -1;
    vec_push(&programs->own_tables, walker);
    own.fds[TABLE_PROBE_WALKER] = own.fds[TABLE_WALKER] = walker;
    vec_each (program, &compiler->programs)
        if (!strcmp(program->name, name))
            fd = load(program, &own, purpose, &ignored);
    if (fd < 0)
        return -1;
    vec_push(&programs->loaded, fd);
    return set_walker(programs, walker, purpose, fd) ?: fd;
}

int programs_load_for_events(struct programs *programs, const struct compiler *compiler,
                             const struct tables *tables)
{
    return load_apart(programs, compiler, tables, PROBE_PROGRAM,
                      (struct purpose){.type = BPF_PROG_TYPE_KPROBE});
}

static bool trace_function(struct programs *programs, const struct compiler *compiler,
                           const struct tables *tables, const char *name, int function)
{
    bool at_exit = !strncmp(name, EXIT_PREFIX, strlen(EXIT_PREFIX));
    struct purpose purpose = {BPF_PROG_TYPE_TRACING, at_exit ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                              function};
    int program = function < 0 ? -1 : load_apart(programs, compiler, tables, name, purpose);
    int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);

    if (link >= 0)
        vec_push(&programs->links, link);
    return link >= 0;
}

static bool trace_bulk_pages(struct programs *programs, const struct compiler *compiler,
                             const struct tables *tables, const struct kernel *kernel)
{
    int bulk = kernel_bulk_allocator(kernel);

    return trace_function(programs, compiler, tables, "fexit_bulk_pages", bulk) &&
           trace_function(programs, compiler, tables, "fentry_bulk_pages", bulk);
}

static bool trace_bulk_slab(struct programs *programs, const struct compiler *compiler,
                            const struct tables *tables, const struct kernel *kernel)
{
    /* Not every kernel has all of these. */
    static const struct {
        const char *function, *program;
    } frees[] = {
        {"kvfree_call_rcu", "fentry_kfree_rcu"},
        {"kfree_call_rcu_nolock", "fentry_kfree_rcu"},
        {"kfree_nolock", "fentry_kfree_nolock"},
    };
    int bulk = kernel_bulk_slab_allocator(kernel);
    bool sees_frees = true;

    for (size_t i = 0; i < ARRAY_SIZE(frees); i++) {
        int function = kernel_function(kernel, frees[i].function);

        if (function >= 0)
            sees_frees &= trace_function(programs, compiler, tables, frees[i].program, function);
    }
    /* In this order, so that no allocation counts whose free would not. */
    return trace_function(programs, compiler, tables, "fentry_bulk_free",
                          kernel_bulk_slab_free(kernel)) &&
           trace_function(programs, compiler, tables, "fexit_bulk_slab", bulk) &&
           trace_function(programs, compiler, tables, "fentry_bulk_slab", bulk) && sees_frees;
}

void programs_trace_functions(struct programs *programs, const struct compiler *compiler,
                              const struct tables *tables, const struct kernel *kernel,
                              unsigned kinds, uint64_t *losses)
{
    if (kinds & 1 << KIND_SLAB)
        losses[LOSS_BULK_SLAB] += !trace_bulk_slab(programs, compiler, tables, kernel);
    if (kinds & 1 << KIND_PAGE)
        losses[LOSS_BULK_PAGES] += !trace_bulk_pages(programs, compiler, tables, kernel);
}

int programs_add_python(struct programs *programs, const struct compiler *compiler,
                        const struct tables *tables, struct error *err)
{
    const struct compiled_program *python = NULL;

    vec_each (program, &compiler->programs)
        if (has_prefix(program, PYTHON_PROGRAM))
            python = program;
    for (size_t i = 0, count = TAKE_LEAVING(programs->lacking_python.count, 0); python && i < count;
         i++) {
        struct walker_table walker = programs->lacking_python.items[i];
        struct tables own = *tables;

        own.fds[TABLE_WALKER] = walker.fd;

        /* The table keeps it loaded. */
        AUTO_CLOSE int fd = load(python, &own, walker.purpose, err);

        if (fd < 0)
            return -1;
        if (table_put(walker.fd, &(uint32_t){PYTHON_WALKER}, &fd))
            return fail_in_kernel(err, "link the BPF programs");
    }
    return 0;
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
    vec_deinit(&programs->lacking_python);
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
