#include "process/binaries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

#define DELETED " (deleted)"
#define VDSO "[vdso]"

void binary_cache_init(struct binary_cache *binaries, const struct capture_options *options)
{
    struct custom_allocator custom;
    struct error ignored; /* the command line has checked them */

    *binaries = (struct binary_cache){
        .options = options, .symbolizer = symbolizer_create(), .namer = symbolizer_create()};
    vec_each (text, &options->allocators)
        if (custom_allocator_parse(*text, &custom, &ignored) == 0)
            vec_push(&binaries->customs, custom);
}

static void binary_destroy(struct binary *binary)
{
    rules_deinit(&binary->rules);
    vec_deinit(&binary->mappers);
    module_sites_deinit(&binary->sites);
    module_close(binary->module);
    module_close(binary->for_naming);
    free(binary->path);
    free(binary);
}

void binary_cache_deinit(struct binary_cache *binaries)
{
    symbolizer_destroy(binaries->symbolizer);
    symbolizer_destroy(binaries->namer);
    vec_each (binary, &binaries->all)
        binary_destroy(*binary);
    map_each (entry, &binaries->root_fds)
        close(entry->value);
    vec_deinit(&binaries->all);
    vec_deinit(&binaries->customs);
    map_deinit(&binaries->by_file);
    map_deinit(&binaries->root_fds);
    map_deinit(&binaries->roots_in_use);
}

int binary_cache_root(struct binary_cache *binaries, pid_t tid)
{
    AUTO_CLOSE int fd = proc_open(tid, "root", O_PATH | O_DIRECTORY);
    struct statx status;
    bool added;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
        return -1;
    uint64_t *kept =
        map_insert(&binaries->root_fds, hash_number(status.stx_mnt_id) ^ status.stx_ino, &added);

    if (added)
        *kept = TAKE_FD(fd);
    return *kept;
}

/* `place` is an O_PATH descriptor, so that a device or a FIFO there is never opened. */
static int open_if_same(int place, const struct region *region)
{
    AUTO_CLOSE int owned = place;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", owned);
    struct stat status;

    if (fstat(owned, &status) || !S_ISREG(status.st_mode) || status.st_ino != region->inode)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Through the process, if it still has the file there; otherwise by name, in its root. */
static int open_region(pid_t pid, int root_fd, const struct region *region)
{
    AUTO_FREE char *link = xasprintf("map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    pid_t tid = proc_live_thread(pid);
    int fd = open_if_same(proc_open(tid, link, O_PATH), region);

    if (fd < 0)
        fd = open_if_same(syscall(SYS_openat2, root_fd, region->path, &how, sizeof(how)), region);
    if (fd < 0)
        fd = open_if_same(open(region->path, O_PATH | O_CLOEXEC), region);
    return fd < 0 ? open_if_same(proc_open(tid, "exe", O_PATH), region) : fd;
}

/* Every process has the same one as ours. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    AUTO_CLOSE int fd = memfd_create(VDSO, MFD_CLOEXEC);

    if (!header || write(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) < 0)
        return -1;
    return TAKE_FD(fd);
}

static bool unchanged(const struct binary *binary)
{
    struct stat now;

    return binary->module && fstat(binary->module->fd, &now) == 0 &&
           now.st_size == binary->status.st_size &&
           !memcmp(&now.st_mtim, &binary->status.st_mtim, sizeof(now.st_mtim));
}

static struct binary *add_binary(struct binary_cache *binaries, const char *path, int fd,
                                 int root_fd)
{
    struct binary *binary = xcalloc(1, sizeof(*binary));
    size_t length = strlen(path);
    struct error not_elf;

    binary->path = xstrdup(path);
    if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
        binary->path[length - strlen(DELETED)] = '\0';
    if (fd >= 0 && fstat(fd, &binary->status) == 0)
        binary->module = module_open(fd, binary->path, root_fd, &not_elf);
    vec_push(&binaries->all, binary);
    binary->id = ++binaries->last_id;
    return binary;
}

static uint64_t file_key(uint64_t device, uint64_t inode)
{
    return hash_number(device) ^ inode;
}

/* On an overlay or btrfs, a file's mappings give another device than its status does. */
static struct binary *find_or_add_file(struct binary_cache *binaries, const char *path, int fd,
                                       int root_fd)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status))
        return add_binary(binaries, path, fd, root_fd);

    uint64_t *entry = map_insert(&binaries->by_file, file_key(status.st_dev, status.st_ino), NULL);

    if (*entry && unchanged((const struct binary *)*entry))
        close(fd);
    else
        *entry = (uintptr_t)add_binary(binaries, path, fd, root_fd);
    return (struct binary *)*entry;
}

struct binary *binary_cache_find(struct binary_cache *binaries, pid_t pid, int root_fd,
                                 const struct region *region)
{
    bool is_vdso = !strcmp(region->path, VDSO);

    if (!is_vdso && (!region->inode || region->path[0] != '/'))
        return NULL;
    uint64_t key = file_key(region->device, region->inode);
    const uint64_t *known = map_find(&binaries->by_file, key);
    struct binary *binary = known ? (struct binary *)*known : NULL;

    /* Opened, and found not to be ELF: a JIT's. */
    if (binary && !binary->module && binary->status.st_ino &&
        !strncmp(binary->path, region->path, strlen(binary->path)))
        return NULL;
    if (binary && unchanged(binary))
        return binary;
    int fd = is_vdso ? copy_vdso() : open_region(pid, root_fd, region);

    if (fd >= 0 || !binary || binary->module) {
        binary = find_or_add_file(binaries, region->path, fd, root_fd);
        *map_insert(&binaries->by_file, key, NULL) = (uintptr_t)binary;
    }
    return fd >= 0 && !binary->module ? NULL : binary;
}

void binary_cache_evict(struct binary_cache *binaries, size_t spared)
{
    struct map kept = {0};

    for (size_t i = binaries->all.count; i--;) {
        struct binary *binary = binaries->all.items[i];

        if (TAKE_LEAVING(binary->is_in_use, false) || binary->has_probes || binary->is_evicted)
            continue;
        binary->is_evicted = !spared;
        spared -= spared > 0;
    }
    map_each (entry, &binaries->by_file)
        if (!((const struct binary *)entry->value)->is_evicted)
            *map_insert(&kept, entry->key, NULL) = entry->value;
    map_deinit(&binaries->by_file);
    binaries->by_file = kept;
}

static void close_unused_roots(struct binary_cache *binaries)
{
    struct map kept = {0};

    vec_each (binary, &binaries->all)
        if ((*binary)->module)
            map_insert(&binaries->roots_in_use, (*binary)->module->root_fd, NULL);
    map_each (entry, &binaries->root_fds) {
        if (map_find(&binaries->roots_in_use, entry->value))
            *map_insert(&kept, entry->key, NULL) = entry->value;
        else
            close(entry->value);
    }
    map_deinit(&binaries->root_fds);
    map_deinit(&binaries->roots_in_use);
    binaries->root_fds = kept;
}

void binary_cache_collect(struct binary_cache *binaries, void (*before_namer_goes)(void *context),
                          void *context)
{
    bool has_new_namer = false;
    size_t kept = 0;

    vec_each (entry, &binaries->all) {
        struct binary *binary = *entry;

        if (TAKE_LEAVING(binary->is_in_use, false) || !binary->is_evicted) {
            binaries->all.items[kept++] = binary;
            continue;
        }
        if (binary->for_naming && !has_new_namer) {
            before_namer_goes(context);
            symbolizer_destroy(binaries->namer);
            binaries->namer = symbolizer_create();
            has_new_namer = true;
        }
        symbolizer_forget(binaries->symbolizer, binary->module);
        binary_destroy(binary);
    }
    binaries->all.count = kept;
    close_unused_roots(binaries);
}

struct module *binary_for_naming(struct binary *binary)
{
    const struct module *module = binary->module;
    int fd = module && !binary->for_naming ? fcntl(module->fd, F_DUPFD_CLOEXEC, 0) : -1;
    struct error ignored;

    if (fd >= 0)
        binary->for_naming = module_open(fd, module->path, module->root_fd, &ignored);
    return binary->for_naming;
}

static void read_described_rules(struct binary *binary)
{
    if (!binary->has_rules && binary->module)
        rules_read_described(&binary->rules, binary->module);
    binary->has_rules = true;
}

const struct rules *binary_rules(struct binary *binary)
{
    read_described_rules(binary);
    if (binary->module)
        rules_infer_rest(&binary->rules, binary->module);
    return &binary->rules;
}

const struct rules *binary_rules_at(struct binary *binary, uint64_t address)
{
    read_described_rules(binary);
    return rules_find(&binary->rules, address) == RULE_NONE ? binary_rules(binary) : &binary->rules;
}

const struct python_build *binary_python(struct binary *binary)
{
    if (!binary->has_python && binary->module)
        python_build_read(&binary->python, binary->module);
    binary->has_python = true;
    return &binary->python;
}

bool binary_is_object(const struct binary *binary, const char *object)
{
    const char *name = base_name(binary->path);
    struct stat status;

    if (!strcmp(object, binary->path) || !strcmp(object, name))
        return true;
    if (stat(object, &status) == 0 && status.st_dev == binary->status.st_dev &&
        status.st_ino == binary->status.st_ino)
        return true;
    /* As a linker's -l takes it: "c" is libc.so.6, and once was libc-2.31.so. */
    if (!strncmp(name, "lib", 3) && strncmp(object, name, strlen(object)) != 0)
        name += 3;
    return !strncmp(name, object, strlen(object)) && name[strlen(object)] &&
           strchr(".-", name[strlen(object)]);
}

const struct module_sites *binary_sites(struct binary_cache *binaries, struct binary *binary)
{
    const struct capture_options *options = binaries->options;

    if (!binary->has_sites && binary->module && !options->kernel_kinds) {
        struct site_request request = {
            .standard = !options->object || binary_is_object(binary, options->object),
            .prefix = options->symbols_prefix,
            .customs = binaries->customs.items,
            .custom_count = binaries->customs.count,
            .no_return_probes = binaries->no_return_probes,
        };

        module_sites_deinit(&binary->sites);
        sites_find(binaries->symbolizer, binary->module, &request, &binary->sites);
    }
    binary->has_sites = true;
    return &binary->sites;
}

void binary_cache_forbid_return_probes(struct binary_cache *binaries)
{
    if (binaries->no_return_probes)
        return;
    binaries->no_return_probes = true;
    vec_each (binary, &binaries->all) {
        /* These stay the same, and a profile may need them before the sites are sought again. */
        struct map entry_points = TAKE_LEAVING((*binary)->sites.entry_points, (struct map){0});

        module_sites_deinit(&(*binary)->sites);
        (*binary)->sites.entry_points = entry_points;
        (*binary)->has_sites = false;
    }
}

enum heap_kind binary_heap(struct binary_cache *binaries, struct binary *binary)
{
    const struct module_sites *sites = binary_sites(binaries, binary);
    enum heap_kind kind = HEAP_NONE;

    vec_each (site, &sites->sites) {
        if (site->role <= SITE_FREE && !(site->wrapped && sites->allocator))
            return HEAP_LINKED_IN;
        kind = site->role <= SITE_FREE ? HEAP_EXPORTED : kind;
    }
    /* One that not even BPF can probe, as when the compiler has inlined it. */
    return !kind && sites->problems.count ? HEAP_LINKED_IN : kind;
}

bool binary_is_loader(const struct binary *binary)
{
    return !strncmp(base_name(binary->path), "ld-", 3);
}

bool binary_is_dynamic(const struct binary *binary)
{
    if (binary->module)
        vec_each (segment, &binary->module->segments)
            if (segment->p_type == PT_INTERP)
                return true;
    return binary_is_loader(binary);
}

bool binary_has_symbol(const struct binary *binary, const char *prefix)
{
    GElf_Shdr header;
    Elf_Scn *section = binary->module ? module_section(binary->module, ".dynsym", &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(binary->module->elf, header.sh_link, symbol.st_name);

        if (name && !strncmp(name, prefix, strlen(prefix)))
            return true;
    }
    return false;
}

static void add_mapper(const struct function_symbol *symbol, void *context)
{
    static const struct {
        const char *name;
        enum mapper mapper;
    } known[] = {
        {"mmap", MAPPER_WRAPPER},
        {"mmap64", MAPPER_WRAPPER},
        {"mremap", MAPPER_WRAPPER},
        {"brk", MAPPER_WRAPPER},
        {"sbrk", MAPPER_WRAPPER},
        {"shmat", MAPPER_WRAPPER},
        {"syscall", MAPPER_WRAPPER},
        {"__mmap", MAPPER_WRAPPER},
        {"__sbrk", MAPPER_WRAPPER},
        /* Those of musl and of a static glibc, where the loader is no file of its own. */
        {"dlopen", MAPPER_LOADER},
        {"__dls3", MAPPER_LOADER},
        {"__libc_setup_tls", MAPPER_LOADER},
    };
    struct binary *binary = context;

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (strcmp(symbol->name, known[i].name) == 0)
            vec_push(&binary->mappers, {symbol->address, symbol->size, known[i].mapper});
}

enum mapper binary_mapper_at(struct binary_cache *binaries, struct binary *binary, uint64_t address)
{
    const struct module_sites *sites = binary_sites(binaries, binary);
    const char *name = base_name(binary->path);

    if (!binary->has_mappers && binary->module)
        symbolizer_each_function(binaries->symbolizer, binary->module, SYMBOLS_OWN, add_mapper,
                                 binary);
    binary->has_mappers = true;
    vec_each (function, &binary->mappers)
        if (address - function->address < function->size)
            return function->mapper;
    if (binary_is_loader(binary) && !sites->allocator)
        return MAPPER_LOADER;
    if (sites->is_our_library ||
        (sites->allocator && strstr(name, "malloc") && strstr(name, ".so")))
        return MAPPER_ALLOCATOR;
    vec_each (site, &sites->sites)
        if (site->role <= SITE_FREE && address >= site->address && address < site->end_address)
            return MAPPER_ALLOCATOR;
    return MAPPER_CALLER;
}
