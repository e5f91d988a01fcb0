#include "allocators/fingerprints.h"

#include <sys/param.h>
#include <unistd.h>

#include "elf/dynamic.h"

enum {
    CHUNK = 64 << 10,
    MOST_CONSTANTS = 256 << 20,
    OVERLAP = 64, /* longer than any text that is sought */
};

enum clue {
    USES_MADVISE = 1 << 0,
    USES_THREAD_KEYS = 1 << 1,
    USES_SBRK = 1 << 2,
    USES_RUSAGE = 1 << 3,
    USES_CLOCK = 1 << 4,
    USES_HEAP_DESTROY = 1 << 5,
    USES_MMAP = 1 << 6,
};

static const struct {
    const char *name;
    enum clue clue;
} imports[] = {
    {"madvise", USES_MADVISE},
    {"mmap", USES_MMAP},
    {"mmap64", USES_MMAP},
    {"pthread_key_create", USES_THREAD_KEYS},
    {"sbrk", USES_SBRK},
    {"__sbrk", USES_SBRK},
    {"getrusage", USES_RUSAGE},
    {"clock_gettime", USES_CLOCK},
    {"mi_heap_destroy", USES_HEAP_DESTROY},
};

/*
 * Each text is an internal error message, which a program that only names or loads the allocator
 * does not have. The imports spare most files the search.
 */
static const struct make {
    const char *name, *text;
    unsigned imports;
} makes[] = {
    {"jemalloc", "<jemalloc>: Malformed conf string", USES_MADVISE | USES_SBRK},
    {"tcmalloc", "trying to allocate internal tcmalloc", USES_MADVISE | USES_SBRK},
    {"mimalloc", "corrupted thread-free list",
     USES_MADVISE | USES_THREAD_KEYS | USES_RUSAGE | USES_CLOCK},
    {"snmalloc", "Failed to initialise snmalloc", USES_MADVISE | USES_MMAP},
    {"Scudo", "Scudo ERROR: ", USES_MADVISE | USES_MMAP},
};

/* Gives the first of the texts that it meets in a part of the file, or NULL. */
static const char *search_part(const struct module *module, uint64_t offset, uint64_t size,
                               const char *const *texts)
{
    AUTO_FREE char *chunk = xcalloc(CHUNK, 1);

    for (uint64_t at = 0; at < size; at += CHUNK - OVERLAP) {
        ssize_t got = pread(module->fd, chunk, MIN(CHUNK, size - at), offset + at);

        if (got <= 0)
            break;
        for (const char *const *text = texts; *text; text++)
            if (memmem(chunk, got, *text, strlen(*text)))
                return *text;
    }
    return NULL;
}

/* `texts` ends in NULL. Without section headers, any read-only segment may have the constants. */
static const char *search_constants(const struct module *module, const char *const *texts)
{
    uint64_t left = MOST_CONSTANTS;
    const char *found = NULL;
    GElf_Shdr header;

    if (module_section(module, ".rodata", &header))
        return search_part(module, header.sh_offset, MIN(header.sh_size, left), texts);
    vec_each (segment, &module->segments) {
        if (found || segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        found = search_part(module, segment->p_offset, MIN(segment->p_filesz, left), texts);
        left -= MIN(segment->p_filesz, left);
    }
    return found;
}

bool module_has_text(const struct module *module, const char *text)
{
    return search_constants(module, (const char *[]){text, NULL});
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

static const char *find_allocator(const struct module *module, unsigned clues)
{
    const char *texts[ARRAY_SIZE(makes) + 1] = {0};
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_SIZE(makes); i++)
        if ((clues & makes[i].imports) == makes[i].imports)
            texts[count++] = makes[i].text;
    const char *found = count ? search_constants(module, texts) : NULL;

    /* CPython has had a mimalloc since 3.13, for small objects, which do not count as heap. */
    for (size_t i = 0; i < ARRAY_SIZE(makes); i++)
        if (found == makes[i].text &&
            (strcmp(makes[i].name, "mimalloc") != 0 || !module_has_text(module, "PYTHONMALLOC")))
            return makes[i].name;
    return NULL;
}

struct fingerprints fingerprints_find(const struct module *module, bool has_names)
{
    struct dynamic dynamic;

    dynamic_read(&dynamic, module);

    unsigned clues = read_clues(&dynamic);

    return (struct fingerprints){.allocator = has_names ? NULL : find_allocator(module, clues),
                                 .destroys_heaps = clues & USES_HEAP_DESTROY};
}
