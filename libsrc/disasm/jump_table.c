#include "disasm/jump_table.h"

enum {
    FARTHEST_JUMP = 1 << 20,   /* in bytes from the function's start */
    FARTHEST_RANGE_CHECK = 48, /* in bytes from the jump's end */
};

/* What the instructions before a jump have left in the registers. */
struct table_clues {
    uint64_t constant[REGISTER_COUNT];       /* the last PC-relative address that was put there */
    uint32_t has_constant;                   /* a bit for each, since a page's address may be 0 */
    struct jump_table entry[REGISTER_COUNT]; /* the table whose entry it holds */
    size_t count;                            /* one more than the last number compared with */
    uint64_t compared;                       /* where that was */
};

static struct jump_table table_read_by(const struct table_clues *clues, const struct operand *from)
{
    if (operand_register(from) != NO_REGISTER)
        return clues->entry[from->base];
    bool indexes_words = from->in_memory && from->base == NO_REGISTER && from->scale == WORD;

    return (struct jump_table){.address = indexes_words ? from->offset : 0};
}

static struct jump_table self_relative(uint64_t address)
{
    return (struct jump_table){address, .origin = address, .entry_size = 4, .unit = 1,
                               .is_signed = true};
}

/* As on arm64: adrp and add give the table, a load its entry, and adr and add the destination. */
static void note_compact_switch(struct table_clues *clues, int to, const struct operand *from)
{
    uint64_t base = from->base == NO_REGISTER ? 0 : clues->constant[from->base];
    struct jump_table entry = {0};

    if (from->index == NO_REGISTER) {
        if (!from->in_memory && !from->opaque &&
            (from->base == NO_REGISTER || clues->has_constant >> from->base & 1)) {
            clues->constant[to] = base + from->offset;
            clues->has_constant |= 1U << to;
        }
        if (operand_register(from) != NO_REGISTER)
            entry = clues->entry[from->base];
    } else if (from->in_memory && from->size <= WORD) {
        entry =
            (struct jump_table){base, .entry_size = from->size, .is_signed = from->extends_sign};
    } else if (base && clues->entry[from->index].entry_size) {
        entry = clues->entry[from->index];
        entry.origin = base;
        entry.unit = from->scale;
        entry.is_signed |= from->extends_sign;
    }
    clues->entry[to] = entry;
}

static void note_clues(struct table_clues *clues, const struct instruction *now)
{
    int to = operand_register(&now->target), from = operand_register(&now->source);
    struct jump_table entry = {0};

    if (now->operation == OP_COMPARE && operand_is_fixed(&now->second) && !now->second.in_memory) {
        clues->count = (uint64_t)now->second.offset + 1;
        clues->compared = now->address;
    }
    if (to == NO_REGISTER)
        return;
    if (HAS_COMPACT_SWITCHES && now->operation == OP_MOVE) {
        note_compact_switch(clues, to, &now->source);
        return;
    }
    if (now->operation == OP_MOVE && now->slot && !now->source.in_memory)
        clues->constant[to] = now->slot;
    else if (now->operation == OP_MOVE)
        entry = table_read_by(clues, &now->source);
    else if (now->operation == OP_ADD && from != NO_REGISTER)
        entry = self_relative(clues->constant[from] ?: clues->constant[to]);
    clues->entry[to] = entry;
}

bool jump_table_find(struct code *code, uint64_t start, const struct instruction *jump,
                     struct jump_table *table)
{
    struct table_clues clues = {0};
    struct instruction now = {.next = start};

    if (jump->slot || jump->address - start > FARTHEST_JUMP)
        return false;
    while (now.next < jump->address && code_decode(code, now.next, &now))
        note_clues(&clues, &now);
    *table = table_read_by(&clues, &jump->source);
    table->count = jump->next - clues.compared < FARTHEST_RANGE_CHECK ? clues.count : SIZE_MAX;
    return now.next == jump->address && table->address;
}

uint64_t jump_table_entry(const struct code *code, const struct jump_table *table, size_t index)
{
    size_t size = table->origin ? table->entry_size : WORD, spare_bits = 8 * (WORD - size);
    uint64_t value = 0;

    if (module_read(code->module, table->address + size * index, &value, size) != size)
        return 0;
    if (table->is_signed)
        value = (int64_t)(value << spare_bits) >> spare_bits;
    return table->origin ? table->origin + value * table->unit : value;
}
