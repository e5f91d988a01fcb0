#include "source/diagnosis.h"

#include <unistd.h>

#include "base/text.h"

int diagnose_program(const struct process_image *image, struct error *err)
{
    const struct module *module = image->program ? image->program->module : NULL;
    const char *name = module ? base_name(module->path) : "";

    if (module && module->header.e_ident[EI_CLASS] != ELFCLASS64)
        return fail(err,
                    "pid %d (%s) is a 32-bit program; memscope traces " ARCH_NAME " programs only",
                    image->pid, name);
    /* binfmt_misc runs another CPU's program in one of these, whose memory is not the program's. */
    if (module && (module->header.e_machine != ARCH_ELF_MACHINE ||
                   (!strncmp(name, "qemu-", 5) && strcmp(image->name, name) != 0 &&
                    strncmp(image->name, "qemu", 4) != 0 && !strstr(name, "system"))))
        return fail(
            err, "pid %d is a program for another CPU; memscope traces " ARCH_NAME " programs only",
            image->pid);
    return 0;
}

int diagnose_image(struct binary_cache *binaries, const struct process_image *image,
                   struct error *err)
{
    const char *prefix = binaries->options->symbols_prefix;
    const char *unread = NULL;
    bool is_go = false;

    if (diagnose_program(image, err))
        return -1;
    vec_each (mapping, &image->mappings) {
        const struct module_sites *sites =
            mapping->binary ? binary_sites(binaries, mapping->binary) : NULL;

        if (sites && (sites->allocator || sites->customs_found))
            return 0;
        is_go |= sites && sites->is_go;
        if (sites && !mapping->binary->module)
            unread = mapping->binary->path;
    }
    if (unread)
        return fail(err,
                    "cannot read %s, which pid %d runs; run with sudo, or with CAP_DAC_READ_SEARCH",
                    unread, image->pid);
    if (is_go)
        return fail(
            err,
            "pid %d (%s) is a Go program, with no allocator that can be probed safely; "
            "write a heap profile with runtime/pprof, and read it with `memscope report FILE`",
            image->pid, image->name);
    if (binaries->options->object || (prefix && *prefix))
        return fail(
            err,
            "pid %d (%s) has no %smalloc in %s; check -O and --symbols-prefix, or leave them out",
            image->pid, image->name, prefix ?: "", binaries->options->object ?: "any module");
    return fail(err,
                "no allocator was found in pid %d (%s); if it is static and stripped, install its "
                "debug file, or describe its allocator with --allocator",
                image->pid, image->name);
}

bool diagnose_left_out(const struct tracker *tracker, struct notices *notices,
                       const struct process_image *parent)
{
    if (tracker->binaries->options->children == CHILDREN_NONE)
        return false;
    notices_say_once(
        notices,
        "pid %d (%s) has child processes, which are left out; add --follow-children to "
        "trace them too",
        parent->pid, parent->name);
    return true;
}

size_t diagnose_children(const struct tracker *tracker, struct notices *notices)
{
    AUTO_VEC pid_list family = {0};
    size_t count = 0;

    if (tracker->follow_children)
        return 0;
    vec_each (process, &tracker->processes)
        vec_push(&family, process->pid);
    proc_add_descendants(&family);
    vec_each (pid, &family) {
        const struct process *parent = tracker_find(tracker, proc_status(*pid, "PPid"));

        if (parent && !tracker_find(tracker, *pid) && proc_live_thread(*pid))
            count += diagnose_left_out(tracker, notices, parent->image);
    }
    return count;
}

struct findings {
    bool object;
    uint64_t customs;
};

static void survey(const struct tracker *tracker, const struct process *process,
                   struct notices *notices, struct findings *found)
{
    struct binary_cache *binaries = tracker->binaries;
    const struct process_image *image = process->image;

    vec_each (mapping, &image->mappings) {
        if (!mapping->binary)
            continue;
        found->customs |= binary_sites(binaries, mapping->binary)->customs_found;
        found->object |= binaries->options->object &&
                         binary_is_object(mapping->binary, binaries->options->object);
    }
    if (binaries->options->sample_bytes && !process->is_stub)
        notices_say_once(
            notices,
            "warning: BPF does the sampling of %s, so every call still traps, at about "
            "4 us for a malloc and free; the library in LD_PRELOAD is far cheaper",
            image->name);
}

bool diagnose_wrapper(const struct process_image *image)
{
    static const char *const wrappers[] = {"bash",    "dash",    "zsh",     "busybox", "env",
                                           "nice",    "nohup",   "setpriv", "taskset", "numactl",
                                           "stdbuf",  "unshare", "chroot",  "chrt",    "ionice",
                                           "prlimit", "setarch"};

    for (size_t i = 0; image->program && i < ARRAY_SIZE(wrappers); i++)
        if (!strcmp(base_name(image->program->path), wrappers[i]))
            return true;
    return false;
}

bool diagnose_may_change(const struct tracker *tracker)
{
    vec_each (process, &tracker->processes)
        if (process->is_stub || diagnose_wrapper(process->image))
            return true;
    return tracker->follow_children;
}

static int check_options(const struct tracker *tracker, const struct findings *found,
                         struct error *err)
{
    const struct binary_cache *binaries = tracker->binaries;

    if (binaries->options->object && !found->object)
        return fail(
            err, "the target has no library or program '%s' mapped; check -O against /proc/%d/maps",
            binaries->options->object, tracker->processes.items[0].pid);
    for (size_t i = 0; i < binaries->customs.count; i++)
        if (!(found->customs >> i & 1))
            return fail(err,
                        "the target has no function '%s'; check --allocator, and that the "
                        "function is neither inlined nor stripped",
                        binaries->customs.items[i].name);
    vec_each (process, &tracker->processes)
        if (diagnose_image(tracker->binaries, process->image, err) == 0)
            return 0;
    return -1;
}

int diagnose_targets(const struct tracker *tracker, struct notices *notices, struct error *err)
{
    struct findings found = {0};

    if (!tracker->processes.count)
        return fail(err, "the target has exited; attach to a process or launch one");
    vec_each (process, &tracker->processes)
        survey(tracker, process, notices, &found);
    if (check_options(tracker, &found, err) == 0)
        return 0;
    if (!diagnose_may_change(tracker))
        return -1;
    notices_say_once(notices, "warning: so far, %s", err->message);
    return 0;
}
