#include "unwind/rules.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/param.h>

#include "base/map.h"
#include "unwind/x86_64.h"

enum {
    MAX_SECTION_SIZE = 512 << 20,
    MAX_ROWS = 1 << 24,
    /* A gap this small is padding. Only a stack's made-up first frame returns to its end. */
    MAX_PADDING = 15,
};

struct section {
    uint8_t *bytes;
    size_t size;
    uint64_t address;
};

struct common_entry {
    struct cfa_state initial;
    uint64_t code_factor, data_factor;
    uint8_t encoding;
    bool has_augmentation, signal_frame;
};

struct function {
    uint32_t start, end; /* counted from the base */
    uint32_t common;
    struct cursor code;
};

struct reader {
    struct section section;
    uint64_t base;
    struct map common_by_offset;
    VEC(struct common_entry) commons;
    VEC(struct function) functions;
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

static bool read_augmentation(struct common_entry *common, const Dwarf_CIE *cie)
{
    const uint8_t *bytes = cie->augmentation_data;
    struct cursor data = {bytes, bytes ? bytes + cie->augmentation_data_size : NULL, false};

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
    struct common_entry common = {.code_factor = cie->code_alignment_factor,
                                  .data_factor = cie->data_alignment_factor};
    struct cfa_machine machine = {.data_factor = common.data_factor, .state.kind = RULE_OTHER};
    struct cursor code = {cie->initial_instructions, cie->initial_instructions_end, false};

    if (code.at > code.end || !read_augmentation(&common, cie))
        return;
    cfa_run(&machine, &code);
    common.initial = machine.state;
    *map_insert(&reader->common_by_offset, offset, NULL) = reader->commons.count;
    vec_push(&reader->commons, common);
}

static void add_function(struct reader *reader, const Dwarf_FDE *fde)
{
    const uint64_t *index = map_find(&reader->common_by_offset, fde->CIE_pointer);

    if (!index || !reader->commons.items || fde->start > fde->end)
        return;
    const struct common_entry *common = &reader->commons.items[*index];
    struct cursor code = {fde->start, fde->end, false};
    uint64_t here = reader->section.address + (fde->start - reader->section.bytes);
    uint64_t start = read_encoded(&code, common->encoding, here) - reader->base;
    uint64_t size = read_encoded(&code, common->encoding & 0x0f, 0);

    if (common->has_augmentation)
        cursor_block(&code);
    if (!code.failed && size && start < UINT32_MAX && size < UINT32_MAX - start)
        vec_push(&reader->functions, (struct function){start, start + size, *index, code});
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

static void add_row(struct rules *rules, uint32_t address, uint64_t rule)
{
    if (rules->rows.count && vec_last(&rules->rows)->address == address)
        rules->rows.count--;
    if (!rules->rows.count || vec_last(&rules->rows)->rule != rule)
        vec_push(&rules->rows, (struct rule_row){address, rule});
}

static void add_rows(struct rules *rules, struct function *function,
                     const struct common_entry *common)
{
    struct cfa_machine machine;

    /* Field by field, since clearing all of it for each function would show in the time. */
    machine.code_factor = common->code_factor;
    machine.data_factor = common->data_factor;
    machine.signal_frame = common->signal_frame;
    machine.state = machine.initial = common->initial;
    machine.remembered_count = 0;
    for (uint32_t address = function->start; rules->rows.count < MAX_ROWS - 1;) {
        uint64_t distance = cfa_run(&machine, &function->code);

        add_row(rules, address, cfa_rule(&machine));
        if (distance >= function->end - address)
            break;
        address += distance;
    }
}

static int compare_functions(const void *a, const void *b)
{
    return COMPARE(((const struct function *)a)->start, ((const struct function *)b)->start);
}

void rules_read(struct rules *rules, const struct module *module)
{
    struct reader reader = {.section = load_section(module), .base = UINT64_MAX};
    uint32_t covered = 0;

    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD)
            reader.base = MIN(reader.base, segment->p_vaddr);
    *rules = (struct rules){.base = reader.base};
    if (module->header.e_machine == EM_X86_64 && module->header.e_ident[EI_CLASS] == ELFCLASS64)
        list_functions(&reader, module);
    vec_sort(&reader.functions, compare_functions);
    vec_each (function, &reader.functions) {
        if (function->start < covered || rules->rows.count >= MAX_ROWS - 4)
            continue;
        if (function->start > covered)
            add_row(rules, covered, RULE_NONE);
        if (function->start > covered && function->start - covered <= MAX_PADDING)
            add_row(rules, function->start - 1, RULE_ROOT);
        add_rows(rules, function, &reader.commons.items[function->common]);
        covered = function->end;
    }
    if (covered)
        add_row(rules, covered, RULE_NONE);
    free(reader.section.bytes);
    map_deinit(&reader.common_by_offset);
    vec_deinit(&reader.commons);
    vec_deinit(&reader.functions);
}

void rules_deinit(struct rules *rules)
{
    vec_deinit(&rules->rows);
}

uint64_t rules_find(const struct rules *rules, uint64_t address)
{
    size_t low = 0, high = rules->rows.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (rules->rows.items[middle].address <= address - rules->base)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rules->rows.items[low - 1].rule : RULE_NONE;
}
