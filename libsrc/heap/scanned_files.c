#include "heap/scanned_files.h"

#include <fnmatch.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "heap/sorted.h"

enum {
    MAX_TLS_SIZE = 16 << 20,
};

/* A file has the allocator of the first row whose function it defines. */
static const struct {
    const char *function, *allocator;
} allocator_marks[] = {
    {"mallctl", "jemalloc"},   {"je_mallctl", "jemalloc"}, {"_rjem_malloc", "jemalloc"},
    {"tc_malloc", "tcmalloc"}, {"mi_malloc", "mimalloc"},  {"mi_malloc_aligned", "mimalloc"},
    {"__asan_init", "ASan"},   {"__lsan_init", "LSan"},    {"runtime.mallocgc", "Go"},
    {"malloc_trim", "glibc"},  {"__malloc_trim", "glibc"}, {"__libc_malloc_impl", "musl"},
    {"_dlstart", "musl"},      {"__dls3", "musl"},         {"malloc", "its own malloc"},
};

static const char *allocator_of(struct module_file *file)
{
    size_t best = ARRAY_SIZE(allocator_marks);

    if (module_is_go(file->module))
        return "Go";
    vec_each (symbol, &image_own_symbols(file->image)->symbols)
        for (size_t i = 0; i < best; i++)
            if (*symbol->name == *allocator_marks[i].function &&
                !strcmp(symbol->name, allocator_marks[i].function) &&
                (symbol->global || strcmp(symbol->name, "malloc") != 0))
                best = i;
    return best < ARRAY_SIZE(allocator_marks) ? allocator_marks[best].allocator : NULL;
}

void module_cache_init(struct module_cache *cache)
{
    *cache = (struct module_cache){0};
    binary_cache_init(&cache->binaries, &cache->no_options);
}

void module_cache_deinit(struct module_cache *cache)
{
    map_each (entry, &cache->files) {
        struct module_file *file = (struct module_file *)entry->value;

        if (file->code)
            annotated_code_destroy(file->code);
        symbol_table_deinit(&file->data_symbols);
        relocations_deinit(&file->relocations);
        dwarf_cfi_end(file->cfi);
        image_destroy(file->image);
        free(file);
    }
    map_deinit(&cache->files);
    binary_cache_deinit(&cache->binaries);
}

static struct module_file *file_of(struct module_cache *cache, pid_t tid, int root_fd,
                                   const struct vma *vma)
{
    struct region region = {vma->start, vma->end,  vma->offset,    vma->device,
                            vma->inode, vma->path, .is_code = true};
    struct binary *binary = binary_cache_find(&cache->binaries, tid, root_fd, &region);

    if (!binary || !binary->module)
        return NULL;
    uint64_t *known = map_insert(&cache->files, (uintptr_t)binary, NULL);

    if (!*known) {
        struct module_file *file = xcalloc(1, sizeof(*file));

        file->relocations.module = file->module = binary->module;
        file->name = base_name(binary->path);
        file->image = image_create(binary->module);
        file->is_memscopes = fnmatch("libmemscope*", file->name, 0) == 0;
        file->allocator = file->is_memscopes ? NULL : allocator_of(file);
        /* Calls to an allocator in the same file cannot be told from the imports. */
        file->may_use_slack = (file->allocator && !module_file_is_libc(file)) ||
                              module_imports(file->module, "malloc_usable_size");
        *known = (uintptr_t)file;
    }
    return (struct module_file *)*known;
}

/* From a mapping of its code. The end is 0 if that is no segment of the file. */
static struct loaded_module place_module(struct module_file *file, const struct vma *code)
{
    struct loaded_module module = {.start = UINT64_MAX, .file = file};
    bool found = false;

    vec_each (segment, &file->module->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        module.start = MIN(module.start, segment->p_vaddr);
        module.end = MAX(module.end, segment->p_vaddr + segment->p_memsz);
        if (!found && segment->p_flags & PF_X &&
            code->offset < segment->p_offset + segment->p_filesz) {
            module.bias = code->start - code->offset - (segment->p_vaddr - segment->p_offset);
            found = true;
        }
    }
    module.start += module.bias;
    module.end = found ? module.end + module.bias : 0;
    return module;
}

void modules_find(module_list *modules, struct module_cache *cache,
                  const struct address_space *space)
{
    int root_fd = binary_cache_root(&cache->binaries, space->tid);

    modules->count = 0;
    vec_each (vma, &space->vmas) {
        uint64_t taken = modules->count ? vec_last(modules)->end : 0;

        if (vma->kind != VMA_FILE || !vma->executable || vma->start < taken)
            continue;
        struct module_file *file = file_of(cache, space->tid, root_fd, vma);
        struct loaded_module module = file ? place_module(file, vma) : (struct loaded_module){0};

        if (module.start >= taken && module.start < module.end)
            vec_push(modules, module);
    }
}

uint64_t modules_tls_size(const module_list *modules)
{
    uint64_t size = 0;

    vec_each (module, modules)
        vec_each (segment, &module->file->module->segments)
            if (segment->p_type == PT_TLS)
                size += MIN(segment->p_memsz, MAX_TLS_SIZE) + MIN(segment->p_align, MAX_TLS_SIZE);
    return roundup(MIN(size, MAX_TLS_SIZE), sizeof(uint64_t));
}

static void add_data_symbols(struct symbol_table *table, const struct module *module)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; module && (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);

        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            bool is_data = GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size &&
                           symbol.st_shndx != SHN_UNDEF;
            const char *name =
                is_data ? elf_strptr(module->elf, header.sh_link, symbol.st_name) : NULL;

            if (name && *name)
                vec_push(&table->symbols, {.name = name,
                                           .address = symbol.st_value,
                                           .size = symbol.st_size,
                                           .global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
        }
    }
}

const struct symbol *module_data_symbol(const struct loaded_module *module, uint64_t address)
{
    struct module_file *file = module->file;

    if (!TAKE_LEAVING(file->has_data_symbols, true)) {
        image_stripped_symbols(file->image); /* finds the debug file */
        add_data_symbols(&file->data_symbols, file->module);
        add_data_symbols(&file->data_symbols, file->image->debug_file);
    }
    return symbol_table_find(&file->data_symbols, address - module->bias);
}

struct annotated_code *module_file_code(struct module_file *file)
{
    return file->code = file->code ?: annotated_code_create(file->image);
}

bool module_file_is_libc(const struct module_file *file)
{
    return fnmatch("@(libc.so*|libc-2.*|ld-musl*|ld-linux*)", file->name, FNM_EXTMATCH) == 0;
}

static bool changes_mappings(long system_call)
{
    return system_call == SYS_mmap || system_call == SYS_munmap || system_call == SYS_mremap ||
           system_call == SYS_mprotect || system_call == SYS_madvise || system_call == SYS_brk;
}

/*
 * An allocator's inner functions have no symbols in a stripped file, so all of a library counts.
 * So does the place where a probed function returns to, since its block is not yet on record.
 */
bool modules_may_be_allocating(const module_list *modules, const struct address_space *space,
                               const struct thread_state *thread)
{
    static const char functions[] = "*@(alloc|free|arena|cache|chunk|extent|je_|mi_|tc_|rtree)*";
    const struct loaded_module *module = item_holding(modules, thread->pc);
    const struct vma *vma = item_holding(&space->vmas, thread->pc);

    if (thread->system_call >= 0 && !changes_mappings(thread->system_call))
        return false;
    if (!module)
        return vma && !strncmp(vma->path, "[uprobes", strlen("[uprobes"));
    struct module_file *file = module->file;

    if (!file->allocator || !strcmp(file->allocator, "Go"))
        return file->is_memscopes;
    const struct symbol *symbol =
        symbol_table_find(image_own_symbols(file->image), thread->pc - module->bias);

    return !symbol || module_file_is_libc(file) || !fnmatch(functions, symbol->name, FNM_EXTMATCH);
}
