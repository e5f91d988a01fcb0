/* Binaries: the files that targets have mapped as code, each opened once, with what we know of it.
 */
#pragma once

#include <sys/stat.h>

#include "allocators/sites.h"
#include "base/map.h"
#include "process/capture_options.h"
#include "process/procfs.h"
#include "python/build.h"
#include "unwind/rules.h"

struct mapping_function {
    uint64_t address, size;
    int mapper;
};

struct binary {
    uint32_t id; /* from 1 */
    char *path;
    struct module *module; /* NULL if it could not be opened */
    struct module *for_naming;
    struct stat status;

    bool has_rules, has_sites, has_mappers, has_python;
    VEC(struct mapping_function) mappers;
    bool is_evicted; /* from the cache: if the file is mapped again, that is another binary */
    bool is_in_use;  /* a mark for the two functions that remove binaries */
    bool has_probes; /* the kernel may hold them for the file, so it stays */
    struct rules rules;
    struct module_sites sites;
    struct python_build python;
};

struct binary_cache {
    const struct capture_options *options;
    VEC(struct custom_allocator) customs;
    struct symbolizer *symbolizer;
    /* Naming is slow, so the caller's thread does it unlocked, with this and modules of its own. */
    struct symbolizer *namer;
    VEC(struct binary *) all;
    uint32_t last_id;
    bool no_return_probes;
    struct map by_file, root_fds;
    struct map roots_in_use; /* descriptors: marks, as `is_in_use` is for a binary */
};

void binary_cache_init(struct binary_cache *binaries, const struct capture_options *options);
void binary_cache_deinit(struct binary_cache *binaries);

/* From now on, binary_sites() ends each call at its exits. Sites that it gave earlier are freed. */
void binary_cache_forbid_return_probes(struct binary_cache *binaries);

/* The root folder of a live thread, or -1. It stays open until binary_cache_collect() finds no use
 * for it. */
int binary_cache_root(struct binary_cache *binaries, pid_t tid);

/* NULL for code that no file backs. */
struct binary *binary_cache_find(struct binary_cache *binaries, pid_t pid, int root_fd,
                                 const struct region *region);

/* Evicts those that are not marked as in use, but for the latest few of them. Clears the marks. */
void binary_cache_evict(struct binary_cache *binaries, size_t spared);

/*
 * Closes the evicted ones and the roots that are not marked as in use, and clears the marks. If the
 * namer has read one of them, it is replaced, and `before_namer_goes` is called first.
 */
void binary_cache_collect(struct binary_cache *binaries, void (*before_namer_goes)(void *context),
                          void *context);

/* For the namer. NULL if the file could not be opened. */
struct module *binary_for_naming(struct binary *binary);

const struct rules *binary_rules(struct binary *binary);
/* Complete at that address of the file, but perhaps with gaps left elsewhere. */
const struct rules *binary_rules_at(struct binary *binary, uint64_t address);
const struct python_build *binary_python(struct binary *binary);
const struct module_sites *binary_sites(struct binary_cache *binaries, struct binary *binary);

enum heap_kind {
    HEAP_NONE,
    HEAP_EXPORTED,  /* by a library, under names that the preloaded one knows */
    HEAP_LINKED_IN, /* only BPF can see its calls */
};

enum heap_kind binary_heap(struct binary_cache *binaries, struct binary *binary);

/* Whether it is the one that -O names. */
bool binary_is_object(const struct binary *binary, const char *object);

/* Whether it names a loader, or is one. */
bool binary_is_dynamic(const struct binary *binary);
bool binary_is_loader(const struct binary *binary);

/* Whether it imports or exports a symbol whose name begins so. */
bool binary_has_symbol(const struct binary *binary, const char *prefix);

/* What a function has to do with a mapping that is made while it is on the stack. */
enum mapper {
    MAPPER_CALLER,
    MAPPER_WRAPPER, /* it only makes the system call, as mmap() and sbrk() do */
    MAPPER_LOADER,
    MAPPER_ALLOCATOR,
};

/* `address` is as the ELF file numbers it. */
enum mapper binary_mapper_at(struct binary_cache *binaries, struct binary *binary,
                             uint64_t address);
