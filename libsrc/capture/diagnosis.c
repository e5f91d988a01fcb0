#include "capture/diagnosis.h"

#include <unistd.h>

#include "base/text.h"
#include "capture/kernel.h"

enum {
    SECCOMP_FILTERED = 2
};

int diagnose_program(const struct process_image *image, struct error *err)
{
    const struct module *module = image->program ? image->program->module : NULL;
    const char *name = module ? base_name(module->path) : "";

    if (module && module->header.e_ident[EI_CLASS] != ELFCLASS64)
        return fail(err, "pid %d (%s) is a 32-bit program; memscope traces x86-64 programs only",
                    image->pid, name);
    /* binfmt_misc runs another CPU's program in one of these, whose memory is not the program's. */
    if (module && (module->header.e_machine != EM_X86_64 ||
                   (!strncmp(name, "qemu-", 5) && strcmp(image->name, name) != 0 &&
                    strncmp(image->name, "qemu", 4) != 0 && !strstr(name, "system"))))
        return fail(err,
                    "pid %d is a program for another CPU; memscope traces x86-64 programs only",
                    image->pid);
    return 0;
}

int diagnose_image(struct library *library, const struct process_image *image, struct error *err)
{
    const char *prefix = library->options->symbols_prefix;
    const char *unread = NULL;
    bool is_go = false;

    if (diagnose_program(image, err))
        return -1;
    vec_each (mapping, &image->mappings) {
        const struct module_sites *sites =
            mapping->binary ? binary_sites(library, mapping->binary) : NULL;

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
    if (library->options->object || (prefix && *prefix))
        return fail(
            err,
            "pid %d (%s) has no %smalloc in %s; check -O and --symbols-prefix, or leave them out",
            image->pid, image->name, prefix ?: "", library->options->object ?: "any module");
    return fail(err,
                "no allocator was found in pid %d (%s); if it is static and stripped, install its "
                "debug file, or describe its allocator with --allocator",
                image->pid, image->name);
}

bool diagnose_sampler(struct library *library, const struct process_image *image)
{
    const char *sampler = NULL;

    vec_each (mapping, &image->mappings)
        if (mapping->binary && binary_sites(library, mapping->binary)->is_sampler)
            sampler = base_name(mapping->binary->path);

    AUTO_FREE char *earlier =
        sampler ? proc_variable(proc_live_thread(image->pid), "LD_PRELOAD") : NULL;

    if (!earlier || !strstr(earlier, sampler))
        return sampler;
    *strstr(earlier, sampler) = '\0';
    return !strstr(earlier, "malloc");
}

struct findings {
    bool object, filtered;
    uint64_t customs;
};

static void survey(const struct tracker *tracker, const struct process *process, struct news *news,
                   struct findings *found)
{
    struct library *library = tracker->library;
    const struct process_image *image = process->image;

    found->filtered |= proc_status(process->pid, "Seccomp") == SECCOMP_FILTERED;
    vec_each (mapping, &image->mappings) {
        if (!mapping->binary)
            continue;
        found->customs |= binary_sites(library, mapping->binary)->customs_found;
        found->object |=
            library->options->object && binary_is_object(mapping->binary, library->options->object);
    }
    if (library->options->sample_bytes && !process->is_stub && !diagnose_sampler(library, image))
        news_say_once(
            news,
            "warning: %s does not have the sampler library first in LD_PRELOAD, so BPF "
            "does the sampling: every call still traps, at about 4 us for a malloc and free",
            image->name);
    else if (library->options->sample_bytes && image->program &&
             binary_sites(library, image->program)->allocator)
        news_say_once(news,
                      "warning: the allocator of %s is linked into the program, where the sampler "
                      "library cannot wrap it, so BPF does the sampling: every call still traps",
                      image->name);
}

static bool is_wrapper(const struct process_image *image)
{
    static const char *const wrappers[] = {"bash",    "dash",    "zsh",   "busybox",
                                           "env",     "nice",    "nohup", "setpriv",
                                           "taskset", "numactl", "stdbuf"};

    for (size_t i = 0; image->program && i < ARRAY_SIZE(wrappers); i++)
        if (!strcmp(base_name(image->program->path), wrappers[i]))
            return true;
    return false;
}

bool diagnose_may_change(const struct tracker *tracker)
{
    vec_each (process, &tracker->processes)
        if (process->is_stub || is_wrapper(process->image))
            return true;
    return tracker->follow_children;
}

static int check_options(const struct tracker *tracker, const struct findings *found,
                         struct error *err)
{
    const struct library *library = tracker->library;

    if (library->options->object && !found->object)
        return fail(
            err, "the target has no library or program '%s' mapped; check -O against /proc/%d/maps",
            library->options->object, tracker->processes.items[0].pid);
    for (size_t i = 0; i < library->customs.count; i++)
        if (!(found->customs >> i & 1))
            return fail(err,
                        "the target has no function '%s'; check --allocator, and that the "
                        "function is neither inlined nor stripped",
                        library->customs.items[i].name);
    vec_each (process, &tracker->processes)
        if (diagnose_image(tracker->library, process->image, err) == 0)
            return 0;
    return -1;
}

int diagnose_targets(const struct tracker *tracker, struct news *news, struct error *err)
{
    struct findings found = {0};

    if (!tracker->processes.count)
        return fail(err, "the target has exited; attach to a process or launch one");
    vec_each (process, &tracker->processes)
        survey(tracker, process, news, &found);
    if (found.filtered && kernel_filters_return_probes())
        return fail(err, "the target has a seccomp filter, which on this kernel would kill it at a "
                         "return probe; update the kernel (6.12.14 and 6.14 have the fix)");
    if (check_options(tracker, &found, err) == 0)
        return 0;
    if (!diagnose_may_change(tracker))
        return -1;
    news_say_once(news, "warning: so far, %s", err->message);
    return 0;
}
