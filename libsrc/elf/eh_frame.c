#include "elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/param.h>

#include "base/map.h"

enum {
    MAX_SECTION_SIZE = 512 << 20
};

struct section {
    uint8_t *bytes;
    size_t size;
    uint64_t address;
};

struct reader {
    struct eh_frame *frame;
    struct section section;
    struct map common_by_offset;
};

/* `address` is where the value lies, for one that is relative to its own place. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, uint64_t address)
{
    bool is_signed = encoding & DW_EH_PE_signed;
    unsigned format = encoding & 7, size = format == DW_EH_PE_absptr ? 8 : 1 << (format - 1);
    uint64_t value;

    if (format > DW_EH_PE_udata8) {
        cursor->failed = true;
        return 0;
    }
    if (format == DW_EH_PE_uleb128) {
        value = cursor_leb(cursor, is_signed);
    } else {
        value = cursor_fixed(cursor, size);
        if (is_signed && size < 8 && value >> (8 * size - 1))
            value |= ~0ULL << 8 * size;
    }
    return (encoding & 0x70) == DW_EH_PE_pcrel ? address + value : value;
}

/* For a file with no section headers. The section then reaches to the end of its segment. */
static uint64_t address_from_segments(const struct module *module)
{
    vec_each (segment, &module->segments) {
        uint8_t header[12];

        if (segment->p_type == PT_GNU_EH_FRAME &&
            module_read(module, segment->p_vaddr, header, sizeof(header)) == sizeof(header)) {
            struct cursor cursor = {header + 4, header + sizeof(header), false};

            return read_encoded(&cursor, header[1], segment->p_vaddr + 4);
        }
    }
    return 0;
}

static struct section load_section(const struct module *module)
{
    GElf_Shdr header;
    bool listed = module_section(module, ".eh_frame", &header);
    struct section section = {.address = listed ? header.sh_addr : address_from_segments(module)};

    vec_each (segment, &module->segments) {
        uint64_t skipped = section.address - segment->p_vaddr;

        if (section.address && segment->p_type == PT_LOAD && skipped < segment->p_filesz)
            section.size = MIN(segment->p_filesz - skipped, MAX_SECTION_SIZE);
    }
    if (listed)
        section.size = MIN(section.size, header.sh_size);
    section.bytes = xcalloc(section.size + 1, 1);
    section.size = module_read(module, section.address, section.bytes, section.size);
    return section;
}

static bool read_augmentation(struct eh_common *common, const Dwarf_CIE *cie)
{
    const uint8_t *bytes = cie->augmentation_data;
    struct cursor data = {bytes, bytes ? bytes + cie->augmentation_data_size : NULL, false};

    common->has_handlers = strchr(cie->augmentation, 'L');
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'z')
            common->has_augmentation = true;
        else if (*letter == 'S')
            common->signal_frame = true;
        else if (*letter == 'R')
            common->encoding = cursor_fixed(&data, 1);
        else if (*letter == 'L')
            cursor_skip(&data, 1);
        else if (*letter == 'P')
            read_encoded(&data, cursor_fixed(&data, 1), 0);
        else
            return false;
    }
    return !data.failed;
}

static void add_common(struct reader *reader, uint64_t offset, const Dwarf_CIE *cie)
{
    struct eh_common common = {
        .code = {cie->initial_instructions, cie->initial_instructions_end, false},
        .code_factor = cie->code_alignment_factor,
        .data_factor = cie->data_alignment_factor};

    if (common.code.at > common.code.end || !read_augmentation(&common, cie))
        return;
    *map_insert(&reader->common_by_offset, offset, NULL) = reader->frame->commons.count;
    vec_push(&reader->frame->commons, common);
}

static void add_function(struct reader *reader, const Dwarf_FDE *fde)
{
    const uint64_t *index = map_find(&reader->common_by_offset, fde->CIE_pointer);

    if (!index || !reader->frame->commons.items || fde->start > fde->end)
        return;
    const struct eh_common *common = &reader->frame->commons.items[*index];
    struct cursor code = {fde->start, fde->end, false};
    uint64_t here = reader->section.address + (fde->start - reader->section.bytes);
    uint64_t start = read_encoded(&code, common->encoding, here);
    uint64_t end = start + read_encoded(&code, common->encoding & 0x0f, 0);

    if (common->has_augmentation)
        cursor_block(&code);
    if (!code.failed && start < end)
        vec_push(&reader->frame->functions, {start, end, *index, code});
}

static void list_functions(struct reader *reader, const struct module *module)
{
    Elf_Data data = {
        .d_buf = reader->section.bytes, .d_size = reader->section.size, .d_type = ELF_T_BYTE};

    for (Dwarf_Off offset = 0, next; offset < data.d_size; offset = next) {
        Dwarf_CFI_Entry entry;

        next = offset;
        int status = dwarf_next_cfi(module->header.e_ident, &data, true, offset, &next, &entry);

        if (status > 0 || next <= offset)
            break;
        if (status == 0 && dwarf_cfi_cie_p(&entry))
            add_common(reader, offset, &entry.cie);
        else if (status == 0)
            add_function(reader, &entry.fde);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct eh_function *a = left, *b = right;

    return COMPARE(a->start, b->start);
}

void eh_frame_read(struct eh_frame *frame, const struct module *module)
{
    struct reader reader = {.frame = frame, .section = load_section(module)};

    *frame = (struct eh_frame){.bytes = reader.section.bytes};
    list_functions(&reader, module);
    vec_sort(&frame->functions, by_start);
    map_deinit(&reader.common_by_offset);
}

void eh_frame_deinit(struct eh_frame *frame)
{
    free(frame->bytes);
    vec_deinit(&frame->commons);
    vec_deinit(&frame->functions);
}
