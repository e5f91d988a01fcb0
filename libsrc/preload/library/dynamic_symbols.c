#include "preload/library/dynamic_symbols.h"

#include <sys/auxv.h>

enum {
    VERSION_IS_HIDDEN = 0x8000
};

/* glibc adds the bias to a dynamic section's addresses, where it can write. musl does not. */
static void *address_in(const struct loaded_module *module, uintptr_t address)
{
    return (void *)(address < module->bias ? address + module->bias : address);
}

static struct relocations relocations_at(const void *table, size_t skipped, size_t bytes)
{
    const ElfW(Rela) *first = table;

    return table ? (struct relocations){first + skipped, first + bytes / sizeof(*first)}
                 : (struct relocations){0};
}

static bool read_dynamic_section(struct loaded_module *module)
{
    const void *data = NULL, *plt = NULL;
    size_t data_size = 0, plt_size = 0, relative_count = 0;

    for (const ElfW(Dyn) *entry = module->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        void *address = address_in(module, entry->d_un.d_ptr);

        if (entry->d_tag == DT_SYMTAB)
            module->symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            module->names = address;
        else if (entry->d_tag == DT_VERSYM)
            module->versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            module->gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            module->sysv_hash = address;
        else if (entry->d_tag == DT_RELA)
            data = address;
        else if (entry->d_tag == DT_RELASZ)
            data_size = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = entry->d_un.d_val;
        else if (entry->d_tag == DT_JMPREL)
            plt = address;
        else if (entry->d_tag == DT_PLTRELSZ)
            plt_size = entry->d_un.d_val;
    }
    module->data_relocations = relocations_at(data, relative_count, data_size);
    module->plt_relocations = relocations_at(plt, 0, plt_size);
    return module->symbols && module->names && (module->gnu_hash || module->sysv_hash);
}

bool module_from_segments(struct loaded_module *module, const struct dl_phdr_info *info)
{
    *module = (struct loaded_module){
        .bias = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_DYNAMIC)
            module->dynamic = (const void *)(module->bias + module->segments[i].p_vaddr);
    return read_dynamic_section(module);
}

bool module_from_link(struct loaded_module *module, const struct link_map *link)
{
    *module = (struct loaded_module){.bias = link->l_addr, .dynamic = link->l_ld};
    return read_dynamic_section(module);
}

static bool defines(const struct loaded_module *module, size_t index, const char *name)
{
    const ElfW(Sym) *symbol = &module->symbols[index];

    return symbol->st_shndx != SHN_UNDEF &&
           !(module->versions && module->versions[index] & VERSION_IS_HIDDEN) &&
           same_text(module->names + symbol->st_name, name);
}

struct gnu_table {
    uint32_t bucket_count;
    const uint32_t *buckets, *hashes; /* the second by a symbol's index */
};

static struct gnu_table gnu_table(const uint32_t *header)
{
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(*header));

    return (struct gnu_table){header[0], buckets, buckets + header[0] - header[1]};
}

static size_t find_by_gnu_hash(const struct loaded_module *module, const char *name)
{
    struct gnu_table table = gnu_table(module->gnu_hash);
    uint32_t hash = 5381;

    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    /* A chain's last hash is odd. */
    for (size_t i = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0; i;
         i = table.hashes[i] & 1 ? 0 : i + 1)
        if ((table.hashes[i] ^ hash) >> 1 == 0 && defines(module, i, name))
            return i;
    return 0;
}

static size_t find_by_sysv_hash(const struct loaded_module *module, const char *name)
{
    uint32_t bucket_count = module->sysv_hash[0], hash = 0;
    const uint32_t *buckets = module->sysv_hash + 2, *chains = buckets + bucket_count;

    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0xfffffff;
    }
    for (size_t i = bucket_count ? buckets[hash % bucket_count] : 0; i; i = chains[i])
        if (defines(module, i, name))
            return i;
    return 0;
}

/* `types` has a bit for each STT_ value that will do. */
static ElfW(Sym) * find_symbol(const struct loaded_module *module, const char *name, unsigned types)
{
    size_t index =
        module->gnu_hash ? find_by_gnu_hash(module, name) : find_by_sysv_hash(module, name);
    ElfW(Sym) *symbol = &module->symbols[index];

    return index && types >> ELF64_ST_TYPE(symbol->st_info) & 1 ? symbol : NULL;
}

ElfW(Sym) * module_function(const struct loaded_module *module, const char *name)
{
    return find_symbol(module, name, 1 << STT_FUNC | 1 << STT_GNU_IFUNC);
}

const void *module_variable(const struct loaded_module *module, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(module, name, 1 << STT_OBJECT);

    return symbol ? (const void *)(module->bias + symbol->st_value) : NULL;
}

uintptr_t function_address(const struct loaded_module *module, const ElfW(Sym) * symbol)
{
    uintptr_t address = module->bias + symbol->st_value;

    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? resolve_ifunc(address) : address;
}

size_t module_symbol_count(const struct loaded_module *module)
{
    if (module->sysv_hash)
        return module->sysv_hash[1];

    struct gnu_table table = gnu_table(module->gnu_hash);
    size_t last = 0;

    for (size_t i = 0; i < table.bucket_count; i++)
        last = table.buckets[i] > last ? table.buckets[i] : last;
    while (last && !(table.hashes[last] & 1))
        last++;
    return last + 1;
}

const ElfW(Phdr) *
    module_segment(const struct loaded_module *module, uint32_t type, uintptr_t address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];

        if (segment->p_type == type && address - module->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool module_is_ours(const struct loaded_module *module)
{
    return module->dynamic == _DYNAMIC;
}

const struct r_debug *find_loader_state(void)
{
    struct dl_phdr_info program = {.dlpi_phdr = (const void *)getauxval(AT_PHDR),
                                   .dlpi_phnum = getauxval(AT_PHNUM)};
    struct loaded_module module = {0};

    for (size_t i = 0; i < program.dlpi_phnum; i++) {
        if (program.dlpi_phdr[i].p_type == PT_PHDR) {
            program.dlpi_addr = (uintptr_t)program.dlpi_phdr - program.dlpi_phdr[i].p_vaddr;
            module_from_segments(&module, &program);
        }
    }
    for (const ElfW(Dyn) *entry = module.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            return (const struct r_debug *)entry->d_un.d_ptr;
    return NULL;
}
