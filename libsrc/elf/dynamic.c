#include "elf/dynamic.h"

#include <sys/param.h>

enum {
    MOST_SYMBOLS = 1 << 24
};

/* The values of the dynamic segment's entries; 0 where there is none. */
struct tags {
    uint64_t standard[DT_NUM], gnu_hash;
};

static struct tags read_tags(const struct module *module)
{
    struct tags tags = {0};
    GElf_Dyn entry;

    vec_each (segment, &module->segments) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(module->elf, segment->p_offset, segment->p_filesz, ELF_T_DYN);

        for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
            if (entry.d_tag == DT_GNU_HASH)
                tags.gnu_hash = entry.d_un.d_ptr;
            else if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
                tags.standard[entry.d_tag] = entry.d_un.d_val;
        }
        break;
    }
    return tags;
}

static Elf_Data *table_at(const struct module *module, uint64_t address, uint64_t size,
                          Elf_Type type)
{
    uint64_t offset;

    return address && size && module_offset_of(module, address, &offset)
               ? elf_getdata_rawchunk(module->elf, offset, size, type)
               : NULL;
}

/* What the segment holds from the address on, as 32-bit words. */
static const uint32_t *words_at(const struct module *module, uint64_t address, size_t *count)
{
    const GElf_Phdr *segment = address ? module_segment_at(module, address) : NULL;
    uint64_t size = segment ? segment->p_vaddr + segment->p_filesz - address : 0;
    Elf_Data *data = table_at(module, address, MIN(size, 8ULL * MOST_SYMBOLS) & -4ULL, ELF_T_WORD);

    *count = data ? data->d_size / 4 : 0;
    return data ? data->d_buf : NULL;
}

/* The last symbol ends the chain that the highest bucket starts, and the low bit marks an end. */
static uint64_t count_by_gnu_hash(const struct module *module, uint64_t address)
{
    size_t count;
    const uint32_t *words = words_at(module, address, &count);

    if (count < 4)
        return 0;
    uint64_t first_hashed = words[1], last = 0;
    uint64_t buckets = 4 + words[2] * gelf_fsize(module->elf, ELF_T_ADDR, 1, EV_CURRENT) / 4;
    uint64_t chains = buckets + words[0];

    for (uint64_t at = buckets; at < MIN(chains, count); at++)
        last = MAX(last, words[at]);
    if (!last || last < first_hashed)
        return first_hashed;
    for (; chains + last - first_hashed < count; last++)
        if (words[chains + last - first_hashed] & 1)
            return last + 1;
    return 0;
}

/* No entry gives the number of symbols, but the tables that refer to them do. */
static uint64_t count_symbols(const struct dynamic *dynamic, const struct module *module,
                              const struct tags *tags)
{
    uint32_t hash[2] = {0}; /* the number of buckets, and of symbols */
    GElf_Rela entry;

    if (tags->standard[DT_HASH])
        module_read(module, tags->standard[DT_HASH], hash, sizeof(hash));
    uint64_t count = hash[1] ?: count_by_gnu_hash(module, tags->gnu_hash);

    /* GNU ld's hash table for a file that exports nothing does not cover its imports. */
    for (size_t table = 0; !hash[1] && table < ARRAY_SIZE(dynamic->relocations); table++)
        for (int i = 0; gelf_getrela(dynamic->relocations[table], i, &entry); i++)
            count = MAX(count, GELF_R_SYM(entry.r_info) + 1);
    return MIN(count, MOST_SYMBOLS);
}

void dynamic_read(struct dynamic *dynamic, const struct module *module)
{
    struct tags tags = read_tags(module);
    const uint64_t *tag = tags.standard;

    *dynamic = (struct dynamic){
        .strings = table_at(module, tag[DT_STRTAB], tag[DT_STRSZ], ELF_T_BYTE),
        .relocations[0] = table_at(module, tag[DT_RELA], tag[DT_RELASZ], ELF_T_RELA),
    };
    if (tag[DT_PLTREL] == DT_RELA)
        dynamic->relocations[1] = table_at(module, tag[DT_JMPREL], tag[DT_PLTRELSZ], ELF_T_RELA);

    size_t count = count_symbols(dynamic, module, &tags);

    dynamic->symbols = table_at(module, tag[DT_SYMTAB],
                                gelf_fsize(module->elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM);
}

const char *dynamic_name(const struct dynamic *dynamic, const GElf_Sym *symbol)
{
    const Elf_Data *strings = dynamic->strings;

    if (!strings || !strings->d_buf || symbol->st_name >= strings->d_size ||
        ((const char *)strings->d_buf)[strings->d_size - 1])
        return NULL;
    return (const char *)strings->d_buf + symbol->st_name;
}

bool module_imports(const struct module *module, const char *name)
{
    struct dynamic dynamic;
    GElf_Sym symbol;

    dynamic_read(&dynamic, module);
    for (int i = 0; gelf_getsym(dynamic.symbols, i, &symbol); i++)
        if (symbol.st_shndx == SHN_UNDEF && !strcmp(dynamic_name(&dynamic, &symbol) ?: "", name))
            return true;
    return false;
}
