#include "symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "elf/root_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_CHECKED_BYTES (16LL << 30)

enum {
    MAX_BUILD_ID = 64,
    MAX_UNPACKED_BYTES = 512 << 20,
    CHUNK = 64 << 10,
};

struct wanted {
    int root_fd;
    const unsigned char *build_id;
    size_t build_id_size;
    bool has_crc;
    GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word wanted)
{
    unsigned char chunk[CHUNK];
    uLong crc = 0;
    struct stat status;
    ssize_t got;

    if (fstat(fd, &status) || status.st_size > MAX_CHECKED_BYTES)
        return false;
    for (off_t at = 0; at < status.st_size && (got = pread(fd, chunk, CHUNK, at)) > 0; at += got)
        crc = crc32(crc, chunk, got);
    return crc == wanted;
}

/* A link may name the stripped file itself, which has the right build id too. */
static bool has_content(const struct module *file)
{
    GElf_Shdr header;

    return module_section(file, ".symtab", &header) ||
           module_section(file, ".debug_str", &header) || module_has_dwarf(file);
}

static bool is_wanted(const struct module *file, const struct wanted *wanted)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

    if (size > 0 && wanted->build_id_size)
        return (size_t)size == wanted->build_id_size && memcmp(id, wanted->build_id, size) == 0;
    return wanted->has_crc && has_crc(file->fd, wanted->crc);
}

static struct module *accept_file(int fd, const char *path, const struct wanted *wanted)
{
    struct error ignored;
    struct module *file = fd < 0 ? NULL : module_open(fd, path, wanted->root_fd, &ignored);

    if (file && has_content(file) && is_wanted(file, wanted))
        return file;
    module_close(file);
    return NULL;
}

/* Takes over `path`. */
static struct module *try_path(char *path, const struct wanted *wanted)
{
    struct module *file = accept_file(root_file_open(wanted->root_fd, path, true), path, wanted);

    if (!file && wanted->root_fd >= 0)
        file = accept_file(root_file_open(-1, path, true), path, wanted);
    free(path);
    return file;
}

static bool has_usable_id(const struct wanted *wanted)
{
    return wanted->build_id_size >= 2 && wanted->build_id_size <= MAX_BUILD_ID;
}

static struct module *try_build_id(const struct wanted *wanted)
{
    char hex[2 * MAX_BUILD_ID + 1];

    if (!has_usable_id(wanted))
        return NULL;
    for (size_t i = 0; i < wanted->build_id_size; i++)
        sprintf(hex + 2 * i, "%02x", wanted->build_id[i]);
    return try_path(xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2), wanted);
}

static char *folder_of(const char *path)
{
    return xasprintf("%.*s", (int)(base_name(path) - path), path);
}

static struct module *try_link(const char *path, const char *link, const struct wanted *wanted)
{
    AUTO_FREE char *folder = folder_of(path);
    /* Where /lib is a link to /usr/lib, packages may still use the old name. */
    const char *unmerged = strncmp(folder, "/usr/", 5) == 0 ? folder + 4 : folder;

    return try_path(xasprintf("%s%s", folder, link), wanted)
               ?: try_path(xasprintf("%s.debug/%s", folder, link), wanted)
               ?: try_path(xasprintf(DEBUG_FOLDER "%s%s", folder, link), wanted)
               ?: try_path(xasprintf(DEBUG_FOLDER "%s%s", unmerged, link), wanted);
}

/* libdebuginfod brings some thirty libraries with it, so it is loaded only when it is needed. */
static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_user_data)(void *client, void *data);
    void *(*get_user_data)(void *client);
    void (*set_progressfn)(void *client, int (*step)(void *client, long done, long total));
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int size, char **path);
} debuginfod;

static bool load_debuginfod(void)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

#define BIND(name) (debuginfod.name = dlsym(library, "debuginfod_" #name))
    return library && BIND(begin) && BIND(end) && BIND(set_user_data) && BIND(get_user_data) &&
           BIND(set_progressfn) && BIND(find_debuginfo);
#undef BIND
}

static int on_progress(void *client, long done, long total)
{
    return !progress_step(debuginfod.get_user_data(client), "downloading debug info",
                          done > 0 ? done : 0, total > 0 ? total : 0);
}

/*
 * An open file and its path in the user's cache, which the caller frees. -1 if no server in
 * DEBUGINFOD_URLS has the file, or libdebuginfod is not installed.
 */
static int download_debug_file(const unsigned char *build_id, size_t size,
                               struct progress *progress, char **path)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    void *client = urls && *urls && load_debuginfod() ? debuginfod.begin() : NULL;

    if (!client)
        return -1;
    debuginfod.set_user_data(client, progress);
    debuginfod.set_progressfn(client, on_progress);
    int fd = debuginfod.find_debuginfo(client, build_id, size, path);

    debuginfod.end(client);
    if (fd < 0)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

static struct module *try_server(const struct wanted *wanted, struct progress *progress)
{
    AUTO_FREE char *path = NULL;

    if (!has_usable_id(wanted))
        return NULL;
    int fd = download_debug_file(wanted->build_id, wanted->build_id_size, progress, &path);

    return accept_file(fd, path, wanted);
}

static struct wanted same_build(const struct module *module)
{
    return (struct wanted){.root_fd = module->root_fd,
                           .build_id = module->build_id,
                           .build_id_size = module->build_id_size};
}

struct module *debug_file_find_local(const struct module *module)
{
    struct wanted wanted = same_build(module);
    const char *link = dwelf_elf_gnu_debuglink(module->elf, &wanted.crc);
    struct module *file = try_build_id(&wanted);

    wanted.has_crc = link;
    if (!file && link)
        file = try_link(module->path, base_name(link), &wanted);
    return file;
}

struct module *debug_file_find(const struct module *module, struct progress *progress)
{
    struct wanted wanted = same_build(module);

    return debug_file_find_local(module) ?: try_server(&wanted, progress);
}

struct module *debug_file_find_shared(const struct module *debug, const char *path,
                                      const void *build_id, size_t build_id_size,
                                      struct progress *progress)
{
    struct wanted wanted = {
        .root_fd = debug->root_fd, .build_id = build_id, .build_id_size = build_id_size};
    AUTO_FREE char *folder = folder_of(*path == '/' ? "" : debug->path);
    /* A relative path may start from where a build id's link leads. */
    const char *tail = strstr(path, "/.dwz/");

    return try_path(xasprintf("%s%s", folder, path), &wanted)
               ?: try_build_id(&wanted)
               ?: (tail ? try_path(xasprintf(DEBUG_FOLDER "%s", tail), &wanted) : NULL)
               ?: try_server(&wanted, progress);
}

static bool unpack(const Elf_Data *packed, int fd)
{
    lzma_stream stream = {.next_in = packed->d_buf, .avail_in = packed->d_size};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    unsigned char chunk[CHUNK];

    while (status == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
        stream.next_out = chunk;
        stream.avail_out = CHUNK;
        status = lzma_code(&stream, LZMA_FINISH);
        if (write(fd, chunk, stream.next_out - chunk) != stream.next_out - chunk)
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct module *debug_file_unpack(const struct module *module)
{
    GElf_Shdr header;
    Elf_Data *packed = elf_rawdata(module_section(module, ".gnu_debugdata", &header), NULL);
    struct error ignored;

    if (!packed || !packed->d_buf)
        return NULL;
    AUTO_CLOSE int fd = memfd_create("minidebuginfo", MFD_CLOEXEC);

    if (fd < 0 || !unpack(packed, fd))
        return NULL;
    return module_open(TAKE_FD(fd), module->path, -1, &ignored);
}
