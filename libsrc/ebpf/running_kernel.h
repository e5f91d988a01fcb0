/* What the running kernel is like, from its BTF and by trial, never from its version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/units.h"
#include "base/vec.h"

struct btf;

struct kernel {
    struct btf *btf;
    VEC(uint32_t) structs_and_enums; /* a tenth of its types, and nearly all that we ask for */
    bool tables_on_demand;           /* a probe may insert into a hash that is not preallocated */
    bool multi_uprobes;              /* with a pid filter that covers all threads */
};

/* Needs no privileges, and fills in only the types. */
int kernel_read_types(struct kernel *kernel, struct error *err);

/* The same with types from elsewhere, which it then owns. */
void kernel_take_types(struct kernel *kernel, struct btf *btf);

/* Also finds out whether we may use BPF at all. */
int kernel_init(struct kernel *kernel, struct error *err);
void kernel_deinit(struct kernel *kernel);

bool kernel_allows_bpf(void);

/* All of these give -1 if the kernel has no such thing. */

/* In bits. `path` is as "ns.inum". */
int64_t kernel_member_offset(const struct kernel *kernel, const char *structure, const char *path);
int64_t kernel_struct_size(const struct kernel *kernel, const char *structure);
int64_t kernel_percpu_offset(const struct kernel *kernel, const char *variable, uint32_t *size);
int64_t kernel_enum_value(const struct kernel *kernel, const char *name);
int kernel_tracepoint_arguments(const struct kernel *kernel, const char *tracepoint);

/* These four give a function's BTF id, which fentry and fexit programs are loaded with. */
int kernel_function(const struct kernel *kernel, const char *name);
/* The page allocator's, if it has the parameters nr_pages and page_array. */
int kernel_bulk_allocator(const struct kernel *kernel);
/* These two only if they take (cache, gfp, count, array) and (cache, count, array). */
int kernel_bulk_slab_allocator(const struct kernel *kernel);
int kernel_bulk_slab_free(const struct kernel *kernel);
/* In bytes. */
int64_t kernel_result_size(const struct kernel *kernel, int function);
/* The place of a function's parameter, from 0. */
int kernel_parameter(const struct kernel *kernel, int function, const char *name);

bool kernel_tracepoint_takes_pointer(const struct kernel *kernel, const char *tracepoint,
                                     int argument);

/* The first name that the enum has for the value, or NULL. */
const char *kernel_enum_name(const struct kernel *kernel, const char *type, int64_t value);

/* Whether a seccomp filter sees the system call that ends a return probe, and may kill for it. */
bool kernel_filters_return_probes(const struct kernel *kernel);

/* Waits until the BPF programs that are running have ended. */
void kernel_await_programs(void);
