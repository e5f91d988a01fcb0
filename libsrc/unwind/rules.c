#include "unwind/rules.h"

#include <dwarf.h>
#include <sys/param.h>

#include "arch/idioms.h"
#include "base/bisect.h"
#include "disasm/machine_code.h"
#include "elf/eh_frame.h"
#include "symbols/debug_file.h"
#include "unwind/cfi.h"
#include "unwind/inferred.h"

enum {
    MAX_ROWS = (1 << 24) - 1024,         /* leaves room for set_rule() */
    MAX_PADDING = LARGEST_ALIGNMENT - 1, /* between two functions */
    MAX_PUSHES_SIZE = 32,
    MAX_ENTRY_INSTRUCTIONS = 64,
    /* Shorter gaps in the CFI are padding, and reading each of them would be slow. */
    MIN_SEARCHED_GAP = 48,
    MAX_SEARCHED_BYTES = 32 << 20,
    GO_RUNTIME_BYTES = 2 << 20, /* Go's linker puts the runtime first */
    MAX_IDIOMS = 64,
};

static void add_row(struct rules *rules, uint32_t address, uint64_t rule)
{
    if (rules->rows.count && vec_last(&rules->rows)->address == address)
        rules->rows.count--;
    if (!rules->rows.count || vec_last(&rules->rows)->rule != rule)
        vec_push(&rules->rows, (struct rule_row){address, rule});
}

static struct frame_layout initial_layout(const struct eh_common *common)
{
    struct cfi_machine machine = {.data_factor = common->data_factor,
                                  .layout.cfa_register = CFI_UNKNOWN_REGISTER};
    struct cursor code = common->code;

    cfi_run(&machine, &code);
    return machine.layout;
}

static uint64_t pushed_at_entry(const struct module *module, uint64_t address)
{
    uint8_t code[MAX_PUSHES_SIZE];

    return idiom_pushed_bytes(code, module_read(module, address, code, sizeof(code)));
}

static void add_rows(struct rules *rules, const struct module *module, struct eh_function *function,
                     const struct eh_common *common, const struct frame_layout *initial)
{
    uint64_t omitted = function->omits_pushes ? pushed_at_entry(module, function->start) : 0;
    struct cfi_machine machine;

    /* Field by field: clearing the whole machine for each function would be slow. */
    machine.code_factor = common->code_factor;
    machine.data_factor = common->data_factor;
    machine.layout = machine.initial = *initial;
    machine.remembered_count = 0;
    for (uint64_t address = function->start; rules->rows.count < MAX_ROWS - 1;) {
        uint64_t distance = cfi_run(&machine, &function->code);
        uint64_t rule = common->signal_frame ? RULE_SIGNAL : frame_layout_rule(&machine.layout);

        if (omitted && address > function->start && rule_kind(rule) == RULE_SP)
            rule = rule_with_larger_frame(rule, omitted);
        add_row(rules, address - rules->base, rule);
        if (distance >= function->end - address)
            break;
        address += distance;
    }
}

/* Free Pascal gives a function in assembly an entry too, which says nothing. */
static bool is_placeholder(const struct eh_function *function)
{
    const struct cursor *code = &function->code;

    return function->omits_pushes && (code->at == code->end || *code->at == DW_CFA_nop);
}

/* `covered` is where the previous function ends. */
static void add_gap(struct rules *rules, uint32_t covered, uint32_t start, enum rule_kind between)
{
    if (start > covered)
        add_row(rules, covered, between);
    /* Without padding, the byte is the previous function's, and free only if that is a `ret`. */
    if (start > covered ? start - covered <= MAX_PADDING
                        : rules->rows.count && rule_has_no_frame(vec_last(&rules->rows)->rule))
        add_row(rules, start - 1, RULE_BEFORE_FUNCTION);
}

static void add_functions(struct rules *rules, const struct module *module, struct eh_frame *frame,
                          enum rule_kind between)
{
    AUTO_FREE struct frame_layout *initial = xcalloc(frame->commons.count, sizeof(*initial));
    uint64_t covered = 0;

    for (size_t i = 0; i < frame->commons.count; i++)
        initial[i] = initial_layout(&frame->commons.items[i]);
    vec_each (function, &frame->functions) {
        uint64_t start = function->start - rules->base, end = function->end - rules->base;

        if (start < covered || start >= end || end >= UINT32_MAX ||
            rules->rows.count >= MAX_ROWS - 4 || is_placeholder(function))
            continue;
        add_gap(rules, covered, start, between);
        add_rows(rules, module, function, &frame->commons.items[function->common],
                 &initial[function->common]);
        covered = end;
    }
    add_row(rules, covered, between);
}

/*
 * glibc's clone() has no CFI from its system call to the child's first instruction, since two
 * threads run that code. The parent is the one that allocates there, and its frame has not changed.
 */
static void cover_clone(struct rules *rules, const struct module *module)
{
    for (size_t i = 1; i + 2 < rules->rows.count; i++) {
        struct rule_row *row = &rules->rows.items[i];
        char code[sizeof(ARCH_SYSTEM_CALL_CODE)] = "";

        if (row->rule != RULE_NONE ||
            row[row[1].rule == RULE_BEFORE_FUNCTION ? 2 : 1].rule != RULE_ROOT)
            continue;
        module_read(module, rules->base + row->address, code, sizeof(code) - 1);
        if (memcmp(code, ARCH_SYSTEM_CALL_CODE, sizeof(code)) == 0)
            row->rule = row[-1].rule;
    }
}

/* Replaces whatever held from `start` to `end`, which are the file's own addresses. */
static void set_rule(struct rules *rules, uint64_t start, uint64_t end, uint64_t rule)
{
    if (start <= rules->base || start >= end || end - rules->base >= UINT32_MAX)
        return;
    struct rule_row rows[] = {{start - rules->base, rule},
                              {end - rules->base, rules_find(rules, end)}};
    size_t first = count_up_to(&rules->rows, address, rows[0].address - 1),
           next = count_up_to(&rules->rows, address, rows[1].address);
    size_t following = rules->rows.count - next;

    vec_grow(&rules->rows, 2);
    memmove(rules->rows.items + first + 2, rules->rows.items + next, following * sizeof(*rows));
    memcpy(rules->rows.items + first, rows, sizeof(rows));
    rules->rows.count = first + 2 + following;
}

static bool is_program(const struct module *module)
{
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return module->header.e_type == ET_EXEC;
}

/* Entry code runs straight through: it makes its calls, and then jumps or traps. */
static uint64_t end_of_entry_code(const struct module *module)
{
    CLEANUP(code_deinit) struct code code;
    uint64_t entry = module->header.e_entry, end = entry;
    struct instruction now;

    code_init(&code, module, MAX_ENTRY_INSTRUCTIONS);
    while (code_decode(&code, end, &now) && (now.operation != OP_NOP || end == entry)) {
        end = now.next;
        if (now.operation == OP_JUMP || now.operation >= OP_RETURN)
            break;
    }
    return end;
}

/*
 * The code at the entry point is a root. ld.so's and musl's have no CFI, and a _start that is
 * written in C has an ordinary function's. Old linkers give a library its first function as the
 * entry point.
 */
static void mark_entry(struct rules *rules, const struct module *module,
                       const struct eh_frame *frame)
{
    uint64_t entry = module->header.e_entry, rule = rules_find(rules, entry);

    if (!entry || rule == RULE_ROOT)
        return;
    if (rule == RULE_NONE) {
        set_rule(rules, entry, end_of_entry_code(module), RULE_ROOT);
    } else if (is_program(module)) {
        vec_each (function, &frame->functions) {
            if (function->start == entry) {
                set_rule(rules, entry, function->end, RULE_ROOT);
                break;
            }
        }
    }
}

typedef VEC(struct idiom) idiom_list;

static void search_gap(idiom_list *found, const struct module *module, uint64_t start, size_t size)
{
    AUTO_FREE uint8_t *code = xcalloc(size, 1);
    struct idiom idioms[MAX_IDIOMS];
    size_t count = idioms_find(code, module_read(module, start, code, size), start, idioms,
                               MAX_IDIOMS - found->count);

    vec_append(found, idioms, count);
}

/* From the first section of code to the last. Some linkers put constants in the same segment. */
static void find_code(const struct module *module, uint64_t *start, uint64_t *end)
{
    GElf_Shdr header;
    bool found = false;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
            continue;
        *start = found ? MIN(*start, header.sh_addr) : header.sh_addr;
        *end = MAX(found ? *end : 0, header.sh_addr + header.sh_size);
        found = true;
    }
}

/* Looks through the code that has no CFI for the assembly that starts threads and fibres. */
static void mark_idioms(struct rules *rules, const struct module *module, enum rule_kind between)
{
    AUTO_VEC idiom_list found = {0};
    uint64_t budget = between == RULE_GO ? GO_RUNTIME_BYTES : MAX_SEARCHED_BYTES;
    uint64_t code_start = 0, code_end = UINT64_MAX;

    find_code(module, &code_start, &code_end);
    vec_each (row, &rules->rows) {
        uint64_t next = row < vec_last(&rules->rows) ? row[1].address : UINT32_MAX;
        uint64_t gap_start = MAX(rules->base + row->address, code_start);
        uint64_t gap_end = MIN(rules->base + next, code_end);

        if (row->rule != between || next - row->address < MIN_SEARCHED_GAP)
            continue;
        vec_each (segment, &module->segments) {
            uint64_t start = MAX(gap_start, segment->p_vaddr);
            uint64_t end = MIN(gap_end, segment->p_vaddr + segment->p_filesz);

            if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end || !budget)
                continue;
            search_gap(&found, module, start, MIN(end - start, budget));
            budget -= MIN(end - start, budget);
        }
    }
    vec_each (idiom, &found)
        set_rule(rules, idiom->start, idiom->end, idiom->rule);
}

static void add_debug_frame(struct eh_frame *frame, const struct module *module)
{
    if (eh_frame_add_debug_frame(frame, module))
        return;
    struct module *file = debug_file_find_local(module);

    if (file)
        eh_frame_add_debug_frame(frame, file);
    module_close(file);
}

void rules_read_described(struct rules *rules, const struct module *module)
{
    struct eh_frame frame;

    *rules = (struct rules){.base = UINT64_MAX};
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD)
            rules->base = MIN(rules->base, segment->p_vaddr);
    if (!module_is_native(module))
        return;
    /* Go's frame pointers lead from one stack to another, which its .debug_frame cannot. */
    enum rule_kind between = module_is_go(module) ? RULE_GO : RULE_NONE;

    eh_frame_read(&frame, module);
    if (between != RULE_GO)
        add_debug_frame(&frame, module);
    add_functions(rules, module, &frame, between);
    /* These look for code that has no rule, so they come before anything that fills the gaps. */
    cover_clone(rules, module);
    mark_idioms(rules, module, between);
    mark_entry(rules, module, &frame);
    eh_frame_deinit(&frame);
    rules->has_gaps_left = true;
}

void rules_infer_rest(struct rules *rules, const struct module *module)
{
    if (TAKE_LEAVING(rules->has_gaps_left, false))
        inferred_fill_gaps(rules, module);
}

void rules_read(struct rules *rules, const struct module *module)
{
    rules_read_described(rules, module);
    rules_infer_rest(rules, module);
}

void rules_deinit(struct rules *rules)
{
    vec_deinit(&rules->rows);
}

uint64_t rules_find(const struct rules *rules, uint64_t address)
{
    size_t count = count_up_to(&rules->rows, address, address - rules->base);

    return count ? rules->rows.items[count - 1].rule : RULE_NONE;
}
