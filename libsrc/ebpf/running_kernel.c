#include "ebpf/running_kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "base/units.h"
#include "ebpf/uprobes/multi_link.h"

static int load_empty_program(int attach_type)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), &options);
}

/* A folder can hold no probe, so these attach nothing: the errors tell what the kernel checks. */
static bool try_multi_uprobes(void)
{
    AUTO_CLOSE int program = load_empty_program(ATTACH_UPROBE_MULTI);
    const uint64_t offset = 0;
    struct multi_link link = {.program = program, .path = "/", .offsets = &offset, .count = 1};

    if (program < 0 || multi_link_create(&link) >= 0 || errno != EBADF)
        return false;
    link.pid = -1;
    return multi_link_create(&link) < 0 && errno == EINVAL;
}

void kernel_take_types(struct kernel *kernel, struct btf *btf)
{
    kernel->btf = btf;
    for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        if (btf_is_struct(type) || btf_is_enum(type))
            vec_push(&kernel->structs_and_enums, id);
    }
}

int kernel_read_types(struct kernel *kernel, struct error *err)
{
    libbpf_set_print(NULL);

    struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");

    if (!btf)
        return fail(err, "cannot read /sys/kernel/btf/vmlinux: %m; mount /sys, and use a kernel "
                         "built with CONFIG_DEBUG_INFO_BTF");
    kernel_take_types(kernel, btf);
    return 0;
}

bool kernel_allows_bpf(void)
{
    AUTO_CLOSE int program = load_empty_program(0);

    return program >= 0;
}

int kernel_init(struct kernel *kernel, struct error *err)
{
    AUTO_CLOSE int program = load_empty_program(0);

    if (program < 0 && (errno == ENOSYS || errno == EINVAL))
        return fail(err, "this kernel cannot trace with BPF; use one built with CONFIG_BPF_EVENTS");
    if (program < 0)
        return fail_in_kernel(err, "load a BPF program");
    if (kernel_read_types(kernel, err))
        return -1;
    if (kernel_enum_value(kernel, "BPF_FUNC_task_pt_regs") < 0) {
        kernel_deinit(kernel);
        return fail(err, "this kernel's BPF is too old; use Linux 5.15 or later");
    }
    kernel->tables_on_demand = kernel_struct_size(kernel, "bpf_mem_alloc") >= 0;
    kernel->multi_uprobes = try_multi_uprobes();
    return 0;
}

void kernel_deinit(struct kernel *kernel)
{
    btf__free(TAKE(kernel->btf));
    vec_deinit(&kernel->structs_and_enums);
}

static const struct btf_type *resolve(const struct btf *btf, uint32_t id)
{
    int resolved = btf__resolve_type(btf, id);

    return btf__type_by_id(btf, resolved < 0 ? 0 : resolved);
}

static const struct btf_type *find_type(const struct btf *btf, const char *name, uint32_t kind)
{
    int id = btf__find_by_name_kind(btf, name, kind);

    return id < 0 ? NULL : btf__type_by_id(btf, id);
}

static const struct btf_type *find_struct(const struct kernel *kernel, const char *name)
{
    vec_each (id, &kernel->structs_and_enums) {
        const struct btf_type *type = btf__type_by_id(kernel->btf, *id);

        if (btf_is_struct(type) && !strcmp(btf__name_by_offset(kernel->btf, type->name_off), name))
            return type;
    }
    return NULL;
}

static int64_t offset_in(const struct btf *btf, const struct btf_type *type, const char *path)
{
    size_t length = strcspn(path, ".");

    for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i;
        const char *name = btf__name_by_offset(btf, member->name_off);
        int64_t inner = -1;

        if (!*name)
            inner = offset_in(btf, resolve(btf, member->type), path);
        else if (strlen(name) == length && !strncmp(name, path, length))
            inner =
                path[length] ? offset_in(btf, resolve(btf, member->type), path + length + 1) : 0;
        if (inner >= 0)
            return btf_member_bit_offset(type, i) + inner;
    }
    return -1;
}

int64_t kernel_member_offset(const struct kernel *kernel, const char *structure, const char *path)
{
    return offset_in(kernel->btf, find_struct(kernel, structure), path);
}

int64_t kernel_struct_size(const struct kernel *kernel, const char *structure)
{
    const struct btf_type *type = find_struct(kernel, structure);

    return type ? (int64_t)type->size : -1;
}

int64_t kernel_percpu_offset(const struct kernel *kernel, const char *variable, uint32_t *size)
{
    const struct btf_type *section = find_type(kernel->btf, ".data..percpu", BTF_KIND_DATASEC);
    int id = btf__find_by_name_kind(kernel->btf, variable, BTF_KIND_VAR);

    for (int i = 0; section && i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;

        if ((int)entry->type == id) {
            *size = entry->size;
            return entry->offset;
        }
    }
    return -1;
}

int64_t kernel_enum_value(const struct kernel *kernel, const char *name)
{
    vec_each (id, &kernel->structs_and_enums) {
        const struct btf_type *type = btf__type_by_id(kernel->btf, *id);

        for (int i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
            if (!strcmp(btf__name_by_offset(kernel->btf, btf_enum(type)[i].name_off), name))
                return btf_enum(type)[i].val;
    }
    return -1;
}

const char *kernel_enum_name(const struct kernel *kernel, const char *type, int64_t value)
{
    const struct btf_type *found = find_type(kernel->btf, type, BTF_KIND_ENUM);

    for (int i = 0; found && i < btf_vlen(found); i++) {
        const char *name = btf__name_by_offset(kernel->btf, btf_enum(found)[i].name_off);

        /* A count of the values so far shares its value with the next. */
        if (btf_enum(found)[i].val == value && !strstr(name, "TYPES"))
            return name;
    }
    return NULL;
}

/* Its first parameter is not one of the tracepoint's. */
static const struct btf_type *tracepoint_prototype(const struct btf *btf, const char *tracepoint)
{
    AUTO_FREE char *name = xasprintf("btf_trace_%s", tracepoint);
    const struct btf_type *type = find_type(btf, name, BTF_KIND_TYPEDEF);

    while (type && (btf_is_typedef(type) || btf_is_ptr(type)))
        type = btf__type_by_id(btf, type->type);
    return type && btf_is_func_proto(type) ? type : NULL;
}

int kernel_tracepoint_arguments(const struct kernel *kernel, const char *tracepoint)
{
    const struct btf_type *prototype = tracepoint_prototype(kernel->btf, tracepoint);

    return prototype ? btf_vlen(prototype) - 1 : -1;
}

bool kernel_tracepoint_takes_pointer(const struct kernel *kernel, const char *tracepoint,
                                     int argument)
{
    const struct btf_type *prototype = tracepoint_prototype(kernel->btf, tracepoint);

    return prototype && argument + 1 < btf_vlen(prototype) &&
           btf_is_ptr(resolve(kernel->btf, btf_params(prototype)[argument + 1].type));
}

int kernel_function(const struct kernel *kernel, const char *name)
{
    int id = btf__find_by_name_kind(kernel->btf, name, BTF_KIND_FUNC);

    return id < 0 ? -1 : id;
}

static const struct btf_type *prototype_of(const struct kernel *kernel, int function)
{
    return btf__type_by_id(kernel->btf, btf__type_by_id(kernel->btf, function)->type);
}

int64_t kernel_result_size(const struct kernel *kernel, int function)
{
    return btf__resolve_size(kernel->btf, prototype_of(kernel, function)->type);
}

int kernel_parameter(const struct kernel *kernel, int function, const char *name)
{
    const struct btf *btf = kernel->btf;
    const struct btf_type *prototype = prototype_of(kernel, function);

    for (int i = 0; i < btf_vlen(prototype); i++)
        if (!strcmp(btf__name_by_offset(btf, btf_params(prototype)[i].name_off), name))
            return i;
    return -1;
}

int kernel_bulk_allocator(const struct kernel *kernel)
{
    static const char *const names[] = {"__alloc_pages_bulk", "alloc_pages_bulk_noprof"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int function = kernel_function(kernel, names[i]);

        if (function >= 0 && kernel_parameter(kernel, function, "nr_pages") >= 0 &&
            kernel_parameter(kernel, function, "page_array") >= 0)
            return function;
    }
    return -1;
}

/* The function, if it has so many parameters and the last two are a count and an array. */
static int function_on_array(const struct kernel *kernel, const char *name, int parameters)
{
    int function = kernel_function(kernel, name);

    if (function < 0 || btf_vlen(prototype_of(kernel, function)) != parameters)
        return -1;

    const struct btf_param *array = btf_params(prototype_of(kernel, function)) + parameters - 1;

    return btf_is_int(resolve(kernel->btf, array[-1].type)) &&
                   btf_is_ptr(resolve(kernel->btf, array->type))
               ? function
               : -1;
}

int kernel_bulk_slab_allocator(const struct kernel *kernel)
{
    int function = function_on_array(kernel, "kmem_cache_alloc_bulk_noprof", 4);

    return function >= 0 ? function : function_on_array(kernel, "kmem_cache_alloc_bulk", 4);
}

int kernel_bulk_slab_free(const struct kernel *kernel)
{
    return function_on_array(kernel, "kmem_cache_free_bulk", 3);
}

#ifdef ARCH_SYSCALL_URETPROBE
static void leave_quietly(int signal)
{
    (void)signal;
    _exit(0);
}

/* In a child: the call raises SIGILL if it exists and gets through. True if it gives `error`. */
static bool return_call_fails_with(int error, bool filtered)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCH_SYSCALL_URETPROBE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_SIZE(code), code};
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        sigset_t none;

        sigemptyset(&none);
        signal(SIGILL, leave_quietly);
        sigprocmask(SIG_SETMASK, &none, NULL);
        if (filtered && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        _exit(syscall(ARCH_SYSCALL_URETPROBE) < 0 && errno == error);
    }
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child &&
           WIFEXITED(status) && WEXITSTATUS(status);
}

bool kernel_filters_return_probes(const struct kernel *kernel)
{
    /* ENOSYS alone proves nothing: it may come from the filter of a container that we run in. */
    return return_call_fails_with(EDOM, true) &&
           (kernel_function(kernel, ARCH_URETPROBE_FUNCTION) >= 0 ||
            !return_call_fails_with(ENOSYS, false));
}
#else
bool kernel_filters_return_probes(const struct kernel *kernel)
{
    (void)kernel;
    return false;
}
#endif

/* They run under RCU, and a write to a map of maps waits for a grace period. */
void kernel_await_programs(void)
{
    AUTO_CLOSE int inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 4, 1, NULL);
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = inner);
    AUTO_CLOSE int outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, 4, 4, 1, &options);

    bpf_map_update_elem(outer, &(uint32_t){0}, &inner, BPF_ANY);
}
