#include "elf/module.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/arch.h"

enum {
    MAX_SEGMENTS = 1024,
    MAX_OVERLAP = 8, /* a sound file is covered little more than twice */
};

static void find_build_id(struct module *module, const GElf_Phdr *notes)
{
    Elf_Data *data = elf_getdata_rawchunk(module->elf, notes->p_offset, notes->p_filesz,
                                          notes->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name, id;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &id));) {
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") && note.n_descsz &&
            memcmp((char *)data->d_buf + name, "GNU", sizeof("GNU")) == 0) {
            module->build_id = (unsigned char *)data->d_buf + id;
            module->build_id_size = note.n_descsz;
            module->build_id_address = notes->p_vaddr ? notes->p_vaddr + id : 0;
            return;
        }
    }
}

/* libelf reads each section or segment into a block of its own, even if they share their bytes. */
static bool overlaps_itself(const struct module *module)
{
    __uint128_t claimed = 0;
    GElf_Shdr header;

    vec_each (segment, &module->segments)
        claimed += segment->p_filesz <= module->size ? segment->p_filesz : 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            header.sh_size <= module->size)
            claimed += header.sh_size;
    return claimed / MAX_OVERLAP > module->size;
}

static int read_headers(struct module *module, struct error *err)
{
    struct stat status;
    size_t count;
    GElf_Phdr segment;

    elf_version(EV_CURRENT);
    /* Read and not mapped: a file that is cut short under a mapping would raise SIGBUS. */
    module->elf = elf_begin(module->fd, ELF_C_READ, NULL);
    if (!module->elf || !gelf_getehdr(module->elf, &module->header) ||
        elf_getphdrnum(module->elf, &count) || fstat(module->fd, &status))
        return fail(err, "%s is not an ELF file", module->path);
    module->size = status.st_size;
    for (size_t i = 0; i < MIN(count, MAX_SEGMENTS) && gelf_getphdr(module->elf, i, &segment); i++)
        vec_push(&module->segments, segment);
    return overlaps_itself(module) ? fail(err, "%s is damaged: its parts overlap", module->path)
                                   : 0;
}

struct module *module_open(int fd, const char *path, int root_fd, struct error *err)
{
    struct module *module = xcalloc(1, sizeof(*module));

    *module = (struct module){.path = xstrdup(path), .fd = fd, .root_fd = root_fd};
    if (read_headers(module, err)) {
        module_close(module);
        return NULL;
    }
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_NOTE && !module->build_id)
            find_build_id(module, segment);
    return module;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    elf_end(module->elf);
    close(module->fd);
    vec_deinit(&module->segments);
    free(module->path);
    free(module);
}

const GElf_Phdr *module_segment_at(const struct module *module, uint64_t address)
{
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool module_offset_of(const struct module *module, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = module_segment_at(module, address);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

bool module_address_of(const struct module *module, uint64_t offset, uint64_t *address)
{
    vec_each (segment, &module->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

size_t module_read(const struct module *module, uint64_t address, void *buffer, size_t size)
{
    const GElf_Phdr *segment = module_segment_at(module, address);

    if (!segment)
        return 0;
    uint64_t skipped = address - segment->p_vaddr;
    ssize_t got = pread(module->fd, buffer, MIN(size, segment->p_filesz - skipped),
                        segment->p_offset + skipped);

    return got < 0 ? 0 : got;
}

Elf_Scn *module_section(const struct module *module, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(module->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(module->elf, names, header->sh_name) : NULL;

        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool module_has_dwarf(const struct module *module)
{
    GElf_Shdr header;

    return (module_section(module, ".debug_info", &header) ||
            module_section(module, ".zdebug_info", &header)) &&
           header.sh_type != SHT_NOBITS;
}

bool module_is_native(const struct module *module)
{
    return module->header.e_machine == ARCH_ELF_MACHINE &&
           module->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool module_is_go(const struct module *module)
{
    GElf_Shdr header;

    return module_section(module, ".go.buildinfo", &header) ||
           module_section(module, ".note.go.buildid", &header) ||
           module_section(module, ".gopclntab", &header);
}
