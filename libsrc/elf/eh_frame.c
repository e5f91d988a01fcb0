#include "elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/param.h>

#include "base/map.h"

enum {
    MAX_SECTION_SIZE = 512 << 20
};

struct section {
    uint8_t *bytes;
    size_t size;
    uint64_t address; /* 0 for .debug_frame, which is not loaded */
    /* A terminator before this offset does not end the section. BOLT and Free Pascal leave some. */
    size_t last_entry;
};

struct reader {
    struct eh_frame *frame;
    struct section section;
    struct map common_by_offset;
    size_t preferred; /* this many functions are sorted, and later ones may not overlap them */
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

/* How far the last FDE lies from .eh_frame_hdr, whose search table has a row for each. */
static int64_t last_indexed_entry(const uint8_t header[4], struct cursor rest)
{
    uint64_t count = read_encoded(&rest, header[2], 0);
    int64_t last = INT32_MIN;

    for (; header[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count && !rest.failed; count--) {
        int32_t entry = (int32_t)(cursor_fixed(&rest, 8) >> 32);

        last = rest.failed ? last : MAX(last, entry);
    }
    return last;
}

/* For a file with no section headers. The section then reaches to the end of its segment. */
static struct section locate_by_segments(const struct module *module)
{
    vec_each (segment, &module->segments) {
        if (segment->p_type != PT_GNU_EH_FRAME || segment->p_filesz > module->size)
            continue;
        size_t size = MIN(segment->p_filesz, MAX_SECTION_SIZE);
        AUTO_FREE uint8_t *index = xcalloc(size + 4, 1);
        struct cursor cursor = {index, index + module_read(module, segment->p_vaddr, index, size),
                                false};

        cursor_skip(&cursor, 4);
        uint64_t address = read_encoded(&cursor, index[1], segment->p_vaddr + 4);
        int64_t last = (int64_t)(segment->p_vaddr + last_indexed_entry(index, cursor) - address);

        return (struct section){
            .size = SIZE_MAX, .address = cursor.failed ? 0 : address, .last_entry = MAX(last, 0)};
    }
    return (struct section){0};
}

static struct section load_eh_frame(const struct module *module)
{
    GElf_Shdr header;
    struct section section = module_section(module, ".eh_frame", &header)
                                 ? (struct section){NULL, header.sh_size, header.sh_addr, SIZE_MAX}
                                 : locate_by_segments(module);

    if (!section.address)
        return (struct section){0};
    section.size = MIN(section.size, MIN(module->size, MAX_SECTION_SIZE));
    section.bytes = xcalloc(section.size + 1, 1);
    section.size = module_read(module, section.address, section.bytes, section.size);
    return section;
}

/* The size that a compressed section claims is checked first, since libelf would allocate it. */
static Elf_Data *uncompressed(Elf_Scn *section, bool has_gnu_header)
{
    GElf_Chdr header;

    if (gelf_getchdr(section, &header)) {
        if (header.ch_size > MAX_SECTION_SIZE || elf_compress(section, 0, 0) < 0)
            return NULL;
    } else if (has_gnu_header) {
        ssize_t size = dwelf_scn_gnu_compressed_size(section);

        if (size > MAX_SECTION_SIZE || (size >= 0 && elf_compress_gnu(section, 0, 0) < 0))
            return NULL;
    }
    return elf_getdata(section, NULL);
}

static struct section load_debug_frame(const struct module *file)
{
    GElf_Shdr header;
    Elf_Scn *plain = module_section(file, ".debug_frame", &header);
    Elf_Scn *found = plain ?: module_section(file, ".zdebug_frame", &header);
    Elf_Data *data = found ? uncompressed(found, !plain) : NULL;

    if (!data || !data->d_buf || !data->d_size)
        return (struct section){0};
    return (struct section){xmemdup(data->d_buf, data->d_size), data->d_size, 0, SIZE_MAX};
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
        else if (*letter != 'B' && *letter != 'G') /* arm64's second key, and its tagged stack */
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

static int by_start(const void *left, const void *right)
{
    const struct eh_function *a = left, *b = right;

    return COMPARE(a->start, b->start);
}

static int by_overlap(const void *left, const void *right)
{
    const struct eh_function *a = left, *b = right;

    return a->end <= b->start ? -1 : a->start >= b->end;
}

/* Free Pascal 3.2 writes an FDE's pointer to its CIE in 8 bytes, where DWARF has 4. */
static bool has_wide_cie_pointer(struct cursor fde)
{
    uint64_t start = cursor_fixed(&fde, 8), size = cursor_fixed(&fde, 8);

    return !(uint32_t)start && !(uint32_t)size && size;
}

static void add_function(struct reader *reader, const Dwarf_FDE *fde)
{
    const uint64_t *index = map_find(&reader->common_by_offset, fde->CIE_pointer);
    struct eh_frame *frame = reader->frame;

    if (!index || !frame->commons.items || fde->start > fde->end)
        return;
    const struct eh_common *common = &frame->commons.items[*index];
    struct eh_function function = {.common = *index, .code = {fde->start, fde->end, false}};
    uint64_t here = reader->section.address + (fde->start - reader->section.bytes);

    function.omits_pushes = !reader->section.address && has_wide_cie_pointer(function.code);
    cursor_skip(&function.code, function.omits_pushes ? 4 : 0);
    function.start = read_encoded(&function.code, common->encoding, here);
    function.end = function.start + read_encoded(&function.code, common->encoding & 0x0f, 0);
    if (common->has_augmentation)
        cursor_block(&function.code);
    /* A linker leaves the entry of a function that it discarded, with a start of 0. */
    if (function.code.failed || !function.start || function.start >= function.end)
        return;
    if (!reader->preferred || !bsearch(&function, frame->functions.items, reader->preferred,
                                       sizeof(function), by_overlap))
        vec_push(&frame->functions, function);
}

/* BOLT puts its own entries first, and after a terminator the original ones, which may be stale. */
static void pass_terminator(struct reader *reader)
{
    if (reader->preferred || !reader->section.address)
        return;
    vec_sort(&reader->frame->functions, by_start);
    reader->preferred = reader->frame->functions.count;
}

static void read_section(struct eh_frame *frame, struct section section, const struct module *file)
{
    static const uint8_t terminator[4];
    struct reader reader = {frame, section, .preferred = frame->functions.count};
    Elf_Data data = {.d_buf = section.bytes, .d_size = section.size, .d_type = ELF_T_BYTE};

    for (Dwarf_Off offset = 0, next; offset + sizeof(terminator) < section.size; offset = next) {
        Dwarf_CFI_Entry entry;

        next = offset + sizeof(terminator);
        if (!memcmp(section.bytes + offset, terminator, sizeof(terminator))) {
            if (offset >= section.last_entry)
                break;
            pass_terminator(&reader);
            continue;
        }
        next = offset;
        int status =
            dwarf_next_cfi(file->header.e_ident, &data, section.address, offset, &next, &entry);

        if (status > 0 || next <= offset || next > section.size)
            break;
        if (status == 0 && dwarf_cfi_cie_p(&entry))
            add_common(&reader, offset, &entry.cie);
        else if (status == 0)
            add_function(&reader, &entry.fde);
    }
    if (frame->functions.count > reader.preferred)
        vec_sort(&frame->functions, by_start);
    map_deinit(&reader.common_by_offset);
}

void eh_frame_read(struct eh_frame *frame, const struct module *module)
{
    struct section section = load_eh_frame(module);

    *frame = (struct eh_frame){.bytes = section.bytes};
    read_section(frame, section, module);
}

bool eh_frame_add_debug_frame(struct eh_frame *frame, const struct module *file)
{
    struct section section = load_debug_frame(file);

    frame->debug_bytes = section.bytes;
    read_section(frame, section, file);
    return section.bytes;
}

void eh_frame_deinit(struct eh_frame *frame)
{
    free(frame->bytes);
    free(frame->debug_bytes);
    vec_deinit(&frame->commons);
    vec_deinit(&frame->functions);
}
