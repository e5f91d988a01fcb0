#include "ebpf/compiler.h"

#include <stdbool.h>
#include <stdint.h>
/* After those, which it needs and does not include. */
#include <bcc/bcc_common.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/thread.h"

EMBED_FILE(bpf_kconfig, "ebpf/prog/kconfig.h");

#define LIBBCC_SONAME "libbcc.so.0"

enum {
    RESULT_FD = 3,
    NOBODY = 65534,
};

struct record {
    char name[sizeof(((struct compiled_program *)0)->name)];
    size_t instructions; /* 0 in the last record */
};

/* clang-format off */
#define BCC_FUNCTIONS(ROW) \
    ROW(bpf_module_create_c_from_string) ROW(bpf_num_functions) ROW(bpf_function_name) \
    ROW(bpf_function_size_id) ROW(bpf_function_start_id)
/* clang-format on */

/* libbcc brings LLVM, which would cost every run 20 ms and 15 MB if it were linked. */
static struct {
#define ROW(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    BCC_FUNCTIONS(ROW)
#undef ROW
} bcc;

static int load_bcc(struct error *err)
{
    void *library = dlopen(LIBBCC_SONAME, RTLD_LAZY);
    bool is_whole = library;

#define ROW(name) is_whole = is_whole && (bcc.name = dlsym(library, #name));
    BCC_FUNCTIONS(ROW)
#undef ROW
    return is_whole ? 0 : fail(err, "cannot load libbcc: %s; install it", dlerror());
}

/* A failure will come again, for load_bcc() to explain. */
static void *open_bcc(void *unused)
{
    (void)unused;
    return dlopen(LIBBCC_SONAME, RTLD_LAZY);
}

static void await_loader(struct compiler *compiler)
{
    if (TAKE_LEAVING(compiler->is_loading, false))
        pthread_join(compiler->loader, NULL);
}

void compiler_load_ahead(struct compiler *compiler)
{
    if (!compiler->is_loading)
        compiler->is_loading = thread_start(&compiler->loader, open_bcc, NULL) == 0;
}

/* libbcc insists on these, but needs nothing from any but the first. */
static const char *const headers[] = {
    "include/linux/kconfig.h",  "include/linux/types.h",          "include/linux/version.h",
    "include/linux/log2.h",     "include/linux/bpf_common.h",     "include/asm/page.h",
    "include/uapi/linux/bpf.h", "include/uapi/linux/if_packet.h",
};
static const char *const folders[] = {"include", "include/linux", "include/asm", "include/uapi",
                                      "include/uapi/linux"};

static bool write_all(int fd, const void *bytes, size_t size)
{
    return write(fd, bytes, size) == (ssize_t)size;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* Leaves us in a tree that any user can read from within, inside the private `root`. */
static bool write_headers(const char *root)
{
    umask(0);
    if (chdir(root) || mkdir("tree", 0755) || chdir("tree"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        mkdir(folders[i], 0755);
    for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
        AUTO_CLOSE int fd = open(headers[i], O_WRONLY | O_CREAT | O_EXCL, 0644);

        if (fd < 0 || (i == 0 && !write_all(fd, bpf_kconfig, strlen(bpf_kconfig))))
            return false;
    }
    return true;
}

/* A /tmp of our own leaves nothing behind, even if we are killed. */
static bool mount_own_tmp(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", "/tmp", "tmpfs", 0, NULL) == 0;
}

/* Tries several places, since one may be full or read-only. */
static char *make_header_folder(void)
{
    const char *const places[] = {mount_own_tmp() ? NULL : getenv("TMPDIR"), "/tmp", "/dev/shm",
                                  "/run"};

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (!places[i] || places[i][0] != '/')
            continue;
        AUTO_FREE char *path = xasprintf("%s/memscope.XXXXXX", places[i]);

        if (!mkdtemp(path))
            continue;
        if (write_headers(path))
            return TAKE(path);
        remove_folder(path);
    }
    dprintf(STDERR_FILENO, "error: no folder takes temporary files; set TMPDIR\n");
    return NULL;
}

static void compile_in_child(const char *source, int part)
{
    AUTO_FREE char *definition = xasprintf("-DPART=%d", part);
    /* To save time: no debug info, and no optimising in clang, since libbcc does that again. */
    const char *flags[] = {"-g0", "-Xclang", "-disable-llvm-passes", definition};
    AUTO_FREE char *folder = make_header_folder();

    if (!folder)
        return;
    setenv("BCC_KERNEL_SOURCE", ".", true);
    unsetenv("ARCH");

    /* As root, libbcc reads all of kallsyms, which takes as long as the compiling. */
    bool lowered = geteuid() == 0 && seteuid(NOBODY) == 0;
    void *module =
        bcc.bpf_module_create_c_from_string(source, 0, flags, ARRAY_SIZE(flags), false, NULL);

    if (!lowered || seteuid(0) == 0)
        remove_folder(folder);
    for (size_t i = 0; module && i < bcc.bpf_num_functions(module); i++) {
        size_t size = bcc.bpf_function_size_id(module, i);
        struct record record = {.instructions = size / sizeof(struct bpf_insn)};

        snprintf(record.name, sizeof(record.name), "%s", bcc.bpf_function_name(module, i));
        if (!write_all(RESULT_FD, &record, sizeof(record)) ||
            !write_all(RESULT_FD, bcc.bpf_function_start_id(module, i), size))
            return;
    }
    if (module)
        write_all(RESULT_FD, &(struct record){0}, sizeof(struct record));
}

static bool start_job(struct compiler_job *job, const char *source, int part)
{
    sigset_t all, before;

    *job = (struct compiler_job){.result_fd = memfd_create("programs", MFD_CLOEXEC),
                                 .log_fd = memfd_create("log", MFD_CLOEXEC)};
    /* Ctrl+C must not stop the child before it has removed its files. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    job->child = job->result_fd < 0 || job->log_fd < 0 ? -1 : fork();
    if (job->child == 0) {
        dup2(job->log_fd, STDOUT_FILENO);
        dup2(job->log_fd, STDERR_FILENO);
        dup2(job->result_fd, RESULT_FD);
        close_range(RESULT_FD + 1, ~0U, 0);
        compile_in_child(source, part);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return job->child > 0;
}

int compiler_start(struct compiler *compiler, const char *source, int parts, struct error *err)
{
    await_loader(compiler);
    if (load_bcc(err))
        return -1;
    for (int part = 1; part <= parts; part++) {
        if (start_job(vec_grow(&compiler->jobs, 1), source, part))
            continue;
        error_format(err,
                     "cannot start the BPF compiler: %m; raise the limits of ulimit -n and -u");
        compiler_deinit(compiler);
        return -1;
    }
    return 0;
}

static void wait_for_child(struct compiler_job *job)
{
    if (job->child > 0)
        TEMP_FAILURE_RETRY(waitpid(job->child, NULL, 0));
    job->child = 0;
}

static void forget_programs(struct compiler *compiler)
{
    vec_each (program, &compiler->programs)
        vec_deinit(&program->code);
    vec_deinit(&compiler->programs);
}

static int explain_failure(const struct compiler_job *job, struct error *err)
{
    char log[4096] = "";

    if (pread(job->log_fd, log, sizeof(log) - 1, 0) <= 0)
        return fail(err, "the BPF compiler ended without a result; check that memory is not short");
    const char *line = strcasestr(log, "error") ?: log;

    while (line > log && line[-1] != '\n')
        line--;
    return fail(err, "libbcc cannot compile the BPF program: %.*s", (int)strcspn(line, "\n"), line);
}

static int finish_job(struct compiler *compiler, struct compiler_job *job, struct error *err)
{
    size_t before = compiler->programs.count;
    struct record record;

    wait_for_child(job);
    lseek(job->result_fd, 0, SEEK_SET);
    while (read(job->result_fd, &record, sizeof(record)) == sizeof(record)) {
        if (!record.instructions)
            return compiler->programs.count > before
                       ? 0
                       : fail(err, "libbcc has compiled no BPF program");
        struct compiled_program *program = vec_grow(&compiler->programs, 1);

        memcpy(program->name, record.name, sizeof(record.name));
        if (read(job->result_fd, vec_grow(&program->code, record.instructions),
                 record.instructions * sizeof(struct bpf_insn)) < 0)
            break;
    }
    return explain_failure(job, err);
}

int compiler_finish(struct compiler *compiler, struct error *err)
{
    if (compiler->programs.count)
        return 0;
    vec_each (job, &compiler->jobs) {
        if (finish_job(compiler, job, err)) {
            forget_programs(compiler);
            return -1;
        }
    }
    return 0;
}

void compiler_deinit(struct compiler *compiler)
{
    await_loader(compiler);
    vec_each (job, &compiler->jobs) {
        wait_for_child(job);
        close_pointer(&job->result_fd);
        close_pointer(&job->log_fd);
    }
    vec_deinit(&compiler->jobs);
    forget_programs(compiler);
}
