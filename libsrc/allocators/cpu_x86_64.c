#include "allocators/cpu.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <stdlib.h>

#include "base/memory.h"

struct decoder {
    csh handle;
    cs_insn *insn;
};

/* Each register with its parts: the arguments in order, the other scratch ones, and the rest. */
static const x86_reg registers[][5] = {
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
};

struct decoder *decoder_create(int elf_class, int elf_machine)
{
    csh handle;

    if (elf_class != ELFCLASS64 || elf_machine != EM_X86_64 ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return NULL;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    return xmemdup(&(struct decoder){handle, cs_malloc(handle)}, sizeof(struct decoder));
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->insn, 1);
    cs_close(&decoder->handle);
    free(decoder);
}

/* From 1, by the rows of `registers`; 0 for one that a function must preserve, or no register. */
static unsigned scratch_number(const cs_x86_op *operand)
{
    for (size_t i = 0; operand->type == X86_OP_REG && i < ARRAY_SIZE(registers); i++)
        for (size_t part = 0; part < ARRAY_SIZE(registers[i]); part++)
            if (registers[i][part] == operand->reg)
                return i + 1;
    return 0;
}

static enum control control_of(const struct decoder *decoder, const cs_insn *insn)
{
    switch (insn->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
        return CONTROL_PADDING;
    case X86_INS_CALL:
        return CONTROL_CALL;
    case X86_INS_JMP:
    case X86_INS_LJMP:
        return CONTROL_JUMP;
    case X86_INS_RET:
        return CONTROL_RETURN;
    case X86_INS_UD0:
    case X86_INS_UD2:
    case X86_INS_UD2B:
    case X86_INS_HLT:
    case X86_INS_INT3:
        return CONTROL_TRAP;
    default:
        if (cs_insn_group(decoder->handle, insn, CS_GRP_RET) ||
            cs_insn_group(decoder->handle, insn, CS_GRP_IRET))
            return CONTROL_TRAP;
        return cs_insn_group(decoder->handle, insn, CS_GRP_JUMP) ||
                       cs_insn_group(decoder->handle, insn, CS_GRP_BRANCH_RELATIVE)
                   ? CONTROL_BRANCH
                   : CONTROL_NEXT;
    }
}

/* As in branch_setup_xol_ops() and push_setup_xol_ops() of arch/x86/kernel/uprobes.c. */
static bool is_emulated(const uint8_t *bytes)
{
    switch (bytes[0]) {
    case 0x50 ... 0x57: /* push */
    case 0x70 ... 0x7f: /* jcc */
    case 0x90:          /* nop */
    case 0xe8:          /* call */
    case 0xe9:          /* jmp */
    case 0xeb:
        return true;
    case 0x41:
        return bytes[1] >= 0x50 && bytes[1] <= 0x57;
    case 0x0f:
        return bytes[1] >= 0x80 && bytes[1] <= 0x8f;
    default:
        return false;
    }
}

/* By a list of plain instructions, since Capstone's own account of registers has gaps. */
static void describe_effect(const cs_insn *insn, struct instruction *decoded)
{
    const cs_x86 *x86 = &insn->detail->x86;
    unsigned changed = x86->op_count == 2 ? scratch_number(&x86->operands[0]) : 0;

    switch (insn->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
    case X86_INS_CMP:
    case X86_INS_TEST:
        decoded->harmless = true;
        return;
    case X86_INS_MOV:
        if (changed && x86->operands[0].size == 8 &&
            scratch_number(&x86->operands[1]) <= REGISTER_ARGUMENTS)
            decoded->copies = scratch_number(&x86->operands[1]);
        break;
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
        break;
    default:
        return;
    }
    decoded->harmless = changed;
    decoded->changes = changed <= REGISTER_ARGUMENTS ? changed : 0;
}

static uint64_t slot_of(const cs_insn *insn)
{
    const cs_x86 *x86 = &insn->detail->x86;

    for (size_t i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == X86_REG_RIP)
            return insn->address + insn->size + x86->operands[i].mem.disp;
    return 0;
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *decoded)
{
    const cs_insn *insn = decoder->insn;

    if (!cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->insn))
        return false;
    const cs_x86 *x86 = &insn->detail->x86;

    *decoded = (struct instruction){
        .address = insn->address,
        .length = insn->size,
        .control = control_of(decoder, insn),
        .slot = slot_of(insn),
        .emulated = is_emulated(insn->bytes),
    };
    if (decoded->control >= CONTROL_CALL && decoded->control <= CONTROL_JUMP && x86->op_count &&
        x86->operands[0].type == X86_OP_IMM)
        decoded->target = x86->operands[0].imm;
    describe_effect(insn, decoded);
    return true;
}

/* What the instructions before a jump have left in the registers. */
struct table_clues {
    uint64_t constant[X86_REG_ENDING]; /* the last address that a lea put there */
    struct jump_table entry[X86_REG_ENDING];
    size_t count;      /* one more than the last number compared with */
    uint64_t compared; /* where that was */
};

static struct jump_table table_read_by(const struct table_clues *clues, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG)
        return clues->entry[operand->reg];
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_INVALID &&
        operand->mem.scale == 8)
        return (struct jump_table){.address = operand->mem.disp};
    return (struct jump_table){0};
}

static void note_clues(struct table_clues *clues, const cs_insn *insn)
{
    const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;

    if (insn->detail->x86.op_count != 2)
        return;
    if (insn->id == X86_INS_CMP && from->type == X86_OP_IMM) {
        clues->count = (uint64_t)from->imm + 1;
        clues->compared = insn->address;
    }
    if (insn->id == X86_INS_CMP || insn->id == X86_INS_TEST || to->type != X86_OP_REG)
        return;
    struct jump_table entry = {0};

    if (insn->id == X86_INS_LEA)
        clues->constant[to->reg] = slot_of(insn);
    else if (insn->id == X86_INS_MOV)
        entry = table_read_by(clues, from);
    else if (insn->id == X86_INS_ADD && from->type == X86_OP_REG)
        entry = (struct jump_table){
            .address = clues->constant[from->reg] ?: clues->constant[to->reg],
            .relative = true,
        };
    clues->entry[to->reg] = entry;
}

bool decoder_find_table(struct decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, struct jump_table *table)
{
    enum {
        NEARBY = 48
    };
    struct table_clues clues = {0};

    while (cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->insn)) {
        if (size == 0 && decoder->insn->id == X86_INS_JMP) {
            *table = table_read_by(&clues, &decoder->insn->detail->x86.operands[0]);
            table->count = address - clues.compared < NEARBY ? clues.count : SIZE_MAX;
            return table->address;
        }
        note_clues(&clues, decoder->insn);
    }
    return false;
}

enum relocation_kind cpu_relocation_kind(uint32_t type)
{
    switch (type) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
        return RELOCATION_LINK;
    case R_X86_64_64:
        return RELOCATION_SYMBOL;
    case R_X86_64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_X86_64_IRELATIVE:
        return RELOCATION_IFUNC;
    default:
        return RELOCATION_OTHER;
    }
}
