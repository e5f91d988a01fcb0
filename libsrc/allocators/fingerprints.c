#include "allocators/fingerprints.h"

#include <sys/param.h>
#include <unistd.h>

#include "elf/dynamic.h"

enum {
    CHUNK = 64 << 10,
    MOST_CONSTANTS = 256 << 20,
};

enum clue {
    USES_MADVISE = 1 << 0,
    USES_THREAD_KEYS = 1 << 1,
    USES_SBRK = 1 << 2,
    USES_RUSAGE = 1 << 3,
    USES_CLOCK = 1 << 4,
    USES_HEAP_DESTROY = 1 << 5,
    IS_CPYTHON = 1 << 6,
};

static const struct {
    const char *name;
    enum clue clue;
} imports[] = {
    {"madvise", USES_MADVISE},
    {"pthread_key_create", USES_THREAD_KEYS},
    {"sbrk", USES_SBRK},
    {"__sbrk", USES_SBRK},
    {"getrusage", USES_RUSAGE},
    {"clock_gettime", USES_CLOCK},
    {"mi_heap_destroy", USES_HEAP_DESTROY},
};

/*
 * Each text is an internal error message, which a program that only names or loads the allocator
 * does not have. The imports spare most large files the search. CPython has carried a mimalloc
 * since 3.13, for the small objects that do not count as heap in any case.
 */
static const struct {
    const char *name, *text;
    unsigned needs, unless;
} allocators[] = {
    {"jemalloc", "<jemalloc>: Malformed conf string", USES_MADVISE | USES_THREAD_KEYS | USES_SBRK,
     0},
    {"tcmalloc", "trying to allocate internal tcmalloc", USES_MADVISE | USES_SBRK, 0},
    {"mimalloc", "corrupted thread-free list",
     USES_MADVISE | USES_THREAD_KEYS | USES_RUSAGE | USES_CLOCK, IS_CPYTHON},
};

bool module_has_text(const struct module *module, const char *text)
{
    AUTO_FREE char *chunk = xcalloc(CHUNK, 1);
    GElf_Shdr header;

    if (!module_section(module, ".rodata", &header) || header.sh_size > MOST_CONSTANTS)
        return false;
    for (uint64_t at = 0; at < header.sh_size; at += CHUNK - strlen(text)) {
        ssize_t size =
            pread(module->fd, chunk, MIN(CHUNK, header.sh_size - at), header.sh_offset + at);

        if (size > 0 && memmem(chunk, size, text, strlen(text)))
            return true;
    }
    return false;
}

static unsigned read_clues(const struct module *module)
{
    struct dynamic dynamic;
    unsigned clues = 0;
    GElf_Sym symbol;

    dynamic_read(&dynamic, module);
    for (int i = 0; gelf_getsym(dynamic.symbols, i, &symbol); i++) {
        const char *name = dynamic_name(&dynamic, &symbol) ?: "";

        if (symbol.st_shndx != SHN_UNDEF) {
            clues |= strcmp(name, "PyObject_Malloc") == 0 ? IS_CPYTHON : 0;
            continue;
        }
        for (size_t row = 0; row < ARRAY_SIZE(imports); row++)
            clues |= strcmp(name, imports[row].name) == 0 ? imports[row].clue : 0;
    }
    return clues;
}

struct fingerprints fingerprints_find(const struct module *module, bool has_names)
{
    unsigned clues = read_clues(module);
    struct fingerprints found = {.destroys_heaps = clues & USES_HEAP_DESTROY};

    for (size_t i = 0; !has_names && !found.allocator && i < ARRAY_SIZE(allocators); i++)
        if ((clues & (allocators[i].needs | allocators[i].unless)) == allocators[i].needs &&
            module_has_text(module, allocators[i].text))
            found.allocator = allocators[i].name;
    return found;
}
