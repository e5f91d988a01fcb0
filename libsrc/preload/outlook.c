#include "preload/outlook.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "preload/protocol.h"

enum {
    FIRST_LINE = 256,     /* what the kernel reads of a script */
    MOST_INTERPRETERS = 5 /* and how many scripts it follows */
};

static bool gains_privileges(const char *path, const struct stat *status,
                             const struct runner *runner)
{
    return (status->st_mode & S_ISUID && status->st_uid != runner->uid) ||
           (status->st_mode & S_ISGID && status->st_mode & S_IXGRP &&
            status->st_gid != runner->gid) ||
           (runner->uid && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The loader itself may be run as a program. Unlike a static PIE, it exports its debugger's hook.
 */
static bool has_loader(const struct module *module)
{
    const struct binary binary = {.module = (struct module *)module};

    vec_each (segment, &module->segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return binary_has_symbol(&binary, "_dl_debug_state");
}

static enum outlook outlook_of_elf(int fd)
{
    struct module *module = module_open(fd, "", -1, &(struct error){""});
    enum outlook outlook = !module                     ? OUTLOOK_UNKNOWN
                           : !module_is_native(module) ? OUTLOOK_FOREIGN
                           : has_loader(module)        ? OUTLOOK_SEEN
                                                       : OUTLOOK_STATIC;

    module_close(module);
    return outlook;
}

static int open_interpreter(char *line, const struct runner *runner)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    char *path = line + strspn(line, " \t");

    path[strcspn(path, " \t\n")] = '\0';
    if (runner->root_fd < 0)
        return open(path, O_PATH | O_CLOEXEC);
    return *path == '/' ? syscall(SYS_openat2, runner->root_fd, path, &how, sizeof(how)) : -1;
}

enum outlook outlook_of_file(int *place, const struct runner *runner)
{
    for (int i = 0; i < MOST_INTERPRETERS; i++) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", *place);
        char start[FIRST_LINE + 1] = "";
        struct stat status;

        /* The target chooses the file, and we may be root. To open or read some has effects. */
        if (fstat(*place, &status) || !S_ISREG(status.st_mode) ||
            !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
            break;

        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        ssize_t size = pread(fd, start, FIRST_LINE, 0);

        if (!strncmp(start, "#!", 2)) {
            close_pointer(place);
            *place = open_interpreter(start + 2, runner);
        } else if (gains_privileges(path, &status, runner)) {
            return OUTLOOK_PRIVILEGED;
        } else if (!strncmp(start, ELFMAG, SELFMAG)) {
            return outlook_of_elf(TAKE_FD(fd));
        } else if (size >= 0 && strlen(start) == (size_t)size) {
            /* Plain text, which the caller will hand to the shell. */
            close_pointer(place);
            *place = open_interpreter((char[]){"/bin/sh"}, runner);
        } else {
            break;
        }
    }
    return OUTLOOK_UNKNOWN;
}

const char *outlook_reason(enum outlook outlook)
{
    static const char *const reasons[] = {
        [OUTLOOK_SEEN] = "has not loaded the library, or ended before it could join",
        [OUTLOOK_UNKNOWN] = "cannot be read, or is no ELF program",
        [OUTLOOK_PRIVILEGED] = "is setuid, setgid or has capabilities, so it ignores LD_PRELOAD",
        [OUTLOOK_STATIC] = "is linked statically",
        [OUTLOOK_FOREIGN] = "is a 32-bit program, or is for another CPU",
        [OUTLOOK_UNINVITED] = "was started without the library, as by a cleared environment",
    };

    return reasons[outlook];
}

static bool is_covered(const struct process_image *image, const struct mapping *mapping,
                       const uint64_t *covered)
{
    for (size_t i = 0; i < MAX_COVERED && covered[i]; i++) {
        const struct mapping *hooked = process_image_find(image, covered[i], UINT64_MAX);

        if (hooked && hooked->binary == mapping->binary && hooked->bias == mapping->bias)
            return true;
    }
    return false;
}

int check_linked_allocators(struct binary_cache *binaries, const struct process_image *image,
                            struct error *err)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary && binary_heap(binaries, mapping->binary) == HEAP_LINKED_IN)
            return fail(err, "%s has an allocator linked into it",
                        base_name(mapping->binary->path));
    return 0;
}

int check_exported_allocators(struct binary_cache *binaries, const struct process_image *image,
                              const uint64_t *covered, struct error *err)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary && binary_heap(binaries, mapping->binary) == HEAP_EXPORTED &&
            !is_covered(image, mapping, covered))
            return fail(err, "%s calls %s past the library, as after dlmopen", image->name,
                        base_name(mapping->binary->path));
    return 0;
}

bool image_hides_children(struct binary_cache *binaries, const struct process_image *image)
{
    return image->program && binaries->options->children != CHILDREN_NONE &&
           binary_sites(binaries, image->program)->is_go;
}
