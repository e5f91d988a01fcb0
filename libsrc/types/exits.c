#include "types/exits.h"

#include "disasm/jump_table.h"
#include "disasm/plt.h"
#include "symbols/demangle.h"

enum {
    LARGEST_PIECE = 64 << 10,
    MOST_PIECES = 8,
    MOST_EXITS = 256,
};

struct sweep {
    struct annotated_code *code;
    struct function_exits exits;
    const struct symbol *pieces[MOST_PIECES];
    size_t piece_count;
    bool has_frame, in_epilogue; /* by the instructions so far, in the order of their addresses */
};

bool is_same_function(const struct symbol *a, const struct symbol *b)
{
    if (a->address == b->address)
        return true;
    AUTO_FREE char *first = symbol_stem(a->name), *second = symbol_stem(b->name);

    return strcmp(first, second) == 0;
}

/* Some linkers name their own stubs, as malloc$plt. */
static const struct symbol *function_starting_at(struct annotated_code *code, uint64_t address)
{
    const struct symbol *symbol = address ? image_symbol_at(code->image, address) : NULL;

    return symbol && symbol->address == address && symbol->size && !symbol->resolver &&
                   !strstr(symbol->name, "$plt")
               ? symbol
               : NULL;
}

struct transfer transfer_of(struct annotated_code *code, const struct instruction *instruction)
{
    /* With -fno-plt, a function that only jumps to malloc looks just like an entry of the PLT. */
    const struct symbol *function = function_starting_at(code, instruction->destination);

    if (function)
        return (struct transfer){.function = function};
    struct destination to = plt_resolve(&code->instructions, instruction);

    /* A pointer outside the GOT may have changed since the program began. */
    if (to.variable && instruction->slot - code->got.sh_addr >= code->got.sh_size)
        return (struct transfer){0};
    return to.name ? (struct transfer){.import = to.name}
                   : (struct transfer){.function = function_starting_at(code, to.address)};
}

/* The CFI would tell exactly, but libdw takes a tenth of a second to read that of a large file. */
static void follow_frame(struct sweep *sweep, const struct instruction *now)
{
    if (now->operation == OP_PUSH || now->operation == OP_POP || now->operation == OP_LEAVE ||
        operand_register(&now->target) == convention.stack_pointer) {
        sweep->has_frame = true;
        sweep->in_epilogue = now->operation != OP_PUSH && now->operation != OP_SUBTRACT;
    } else if (now->operation >= OP_BRANCH) {
        sweep->in_epilogue = false;
    }
}

static void add_piece(struct sweep *sweep, const struct symbol *piece)
{
    for (size_t i = 0; i < sweep->piece_count; i++)
        if (sweep->pieces[i]->address == piece->address)
            return;
    if (sweep->piece_count == MOST_PIECES || piece->size > LARGEST_PIECE)
        sweep->exits.is_whole = false;
    else
        sweep->pieces[sweep->piece_count++] = piece;
}

static bool is_switch(struct code *code, const struct symbol *piece, const struct instruction *jump)
{
    struct jump_table table;

    if (jump->destination || jump->slot || !jump_table_find(code, piece->address, jump, &table))
        return false;
    uint64_t first_case = jump_table_entry(code, &table, 0);

    return first_case > piece->address && first_case - piece->address < piece->size;
}

static void note_jump(struct sweep *sweep, const struct symbol *piece, struct instruction *jump)
{
    struct annotated_code *code = sweep->code;
    const struct symbol *within =
        jump->destination ? image_symbol_at(code->image, jump->destination) : NULL;

    if (within && is_same_function(within, sweep->pieces[0])) {
        add_piece(sweep, within);
        return;
    }
    if (sweep->exits.all.count == MOST_EXITS) {
        sweep->exits.is_whole = false;
        return;
    }
    code_trace_slot(&code->instructions, jump);
    if (!is_switch(&code->instructions, piece, jump))
        vec_push(&sweep->exits.all,
                 {jump->address, jump->destination, transfer_of(code, jump),
                  sweep->has_frame && !(sweep->in_epilogue && jump->operation == OP_JUMP)});
}

struct function_exits exits_find(struct annotated_code *code, const struct symbol *function)
{
    struct sweep sweep = {.code = code, .exits.is_whole = true};
    struct instruction now;

    add_piece(&sweep, function);
    for (size_t i = 0; i < sweep.piece_count && sweep.exits.is_whole; i++) {
        uint64_t start = sweep.pieces[i]->address, size = sweep.pieces[i]->size, at = start;

        for (; at - start < size && code_decode(&code->instructions, at, &now); at = now.next) {
            if (now.operation >= OP_BRANCH && now.operation <= OP_JUMP &&
                (!now.destination || now.destination - start >= size))
                note_jump(&sweep, sweep.pieces[i], &now);
            follow_frame(&sweep, &now);
        }
        sweep.exits.is_whole &= at - start == size;
    }
    return sweep.exits;
}
