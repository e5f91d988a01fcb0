#include "allocators/fingerprints.h"

#include <sys/param.h>
#include <unistd.h>

#include "elf/dynamic.h"

enum {
    CHUNK = 64 << 10,
    MOST_CONSTANTS = 256 << 20,
    MANY_CONSTANTS = 8 << 20,
};

enum clue {
    USES_MADVISE = 1 << 0,
    USES_THREAD_KEYS = 1 << 1,
    USES_SBRK = 1 << 2,
    USES_RUSAGE = 1 << 3,
    USES_CLOCK = 1 << 4,
    USES_HEAP_DESTROY = 1 << 5,
    USES_MALLOC = 1 << 6,
};

static const struct {
    const char *name;
    enum clue clue;
} imports[] = {
    {"madvise", USES_MADVISE},
    {"malloc", USES_MALLOC},
    {"pthread_key_create", USES_THREAD_KEYS},
    {"sbrk", USES_SBRK},
    {"__sbrk", USES_SBRK},
    {"getrusage", USES_RUSAGE},
    {"clock_gettime", USES_CLOCK},
    {"mi_heap_destroy", USES_HEAP_DESTROY},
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

static unsigned read_clues(const struct dynamic *dynamic)
{
    unsigned clues = 0;
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(dynamic->symbols, i, &symbol); i++) {
        const char *name = symbol.st_shndx == SHN_UNDEF ? dynamic_name(dynamic, &symbol) : NULL;

        for (size_t row = 0; name && row < ARRAY_SIZE(imports); row++)
            clues |= strcmp(name, imports[row].name) == 0 ? imports[row].clue : 0;
    }
    return clues;
}

static bool has_all(unsigned clues, unsigned wanted)
{
    return (clues & wanted) == wanted;
}

/*
 * Its imports are common ones, which LLVM and node have too, so a large file is searched only if it
 * takes no malloc from elsewhere. CPython has carried a mimalloc since 3.13, for the small objects
 * that do not count as heap in any case.
 */
static bool has_mimalloc(const struct module *module, unsigned clues)
{
    GElf_Shdr header;

    return has_all(clues, USES_MADVISE | USES_THREAD_KEYS | USES_RUSAGE | USES_CLOCK) &&
           module_section(module, ".rodata", &header) &&
           (header.sh_size < MANY_CONSTANTS || !(clues & USES_MALLOC)) &&
           module_has_text(module, "corrupted thread-free list") &&
           !module_has_text(module, "PYTHONMALLOC");
}

/*
 * Each text is an internal error message, which a program that only names or loads the allocator
 * does not have. The imports spare most files the search.
 */
static const char *find_allocator(const struct module *module, unsigned clues)
{
    if (has_all(clues, USES_MADVISE | USES_SBRK)) {
        if (module_has_text(module, "<jemalloc>: Malformed conf string"))
            return "jemalloc";
        if (module_has_text(module, "trying to allocate internal tcmalloc"))
            return "tcmalloc";
    }
    return has_mimalloc(module, clues) ? "mimalloc" : NULL;
}

struct fingerprints fingerprints_find(const struct module *module, bool has_names)
{
    struct dynamic dynamic;

    dynamic_read(&dynamic, module);

    unsigned clues = read_clues(&dynamic);

    return (struct fingerprints){.allocator = has_names ? NULL : find_allocator(module, clues),
                                 .destroys_heaps = clues & USES_HEAP_DESTROY};
}
