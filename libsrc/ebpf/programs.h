/* The compiled programs, loaded against one window's tables. */
#pragma once

#include "ebpf/compiler.h"
#include "ebpf/maps.h"

/* What the kernel must know of a program's use when it is loaded. */
struct purpose {
    enum bpf_prog_type type;
    int attach_type;
    int function; /* the BTF id, for fentry and fexit */
};

/* A table for tail calls, all of whose programs have one purpose. */
struct walker_table {
    int fd;
    struct purpose purpose;
};

struct programs {
    int on_probe; /* for uprobes; -1 if there is no target */
    VEC(int) loaded, links, own_tables;
    VEC(struct walker_table) lacking_python;
};

/* Attaches those that belong to tracepoints. `multi` is whether uprobes will be multi links. */
int programs_init(struct programs *programs, const struct compiler *compiler,
                  const struct tables *tables, bool multi, struct error *err);

/* Another on_probe, for tracefs events where the first is for multi links; -1 on failure. */
int programs_load_for_events(struct programs *programs, const struct compiler *compiler,
                             const struct tables *tables);

/*
 * Attaches those that see what has no tracepoint, and adds to `losses` where the kernel has no
 * fentry. `kinds` has a bit for each kind of memory.
 */
void programs_trace_functions(struct programs *programs, const struct compiler *compiler,
                              const struct tables *tables, const struct kernel *kernel,
                              unsigned kinds, uint64_t *losses);

/* Loads the walk of Python's frames wherever it is not loaded yet. */
int programs_add_python(struct programs *programs, const struct compiler *compiler,
                        const struct tables *tables, struct error *err);

void programs_detach(struct programs *programs);
void programs_deinit(struct programs *programs);

/* How many hits the kernel skipped, because the same program was running on that CPU. */
uint64_t programs_skipped(const struct programs *programs);
