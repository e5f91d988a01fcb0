#include "types/machine.h"

#include "types/members.h"

/* Made-up offsets from the CFA, for when the true ones are unknown. No real variable is there. */
#define STACK_POINTER_AREA (1ULL << 40)
#define FRAME_POINTER_AREA (1ULL << 41)

static struct value unknown(struct machine *machine)
{
    return value_unknown(++machine->unknowns);
}

static struct value add(struct machine *machine, struct value a, struct value b)
{
    return value_add(a, b, ++machine->unknowns);
}

static struct value in_frame(uint64_t offset)
{
    return (struct value){.origin = FROM_FRAME, .offset = offset};
}

static void clobber(struct machine *machine, uint32_t registers)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (registers >> i & 1)
            machine->state.registers[i] = unknown(machine);
}

void machine_reset(struct machine *machine, uint64_t address)
{
    struct value *registers = machine->state.registers;
    int base;
    int64_t offset;

    machine->state = (struct state){.address = address};
    clobber(machine, UINT32_MAX);
    registers[convention.stack_pointer] = in_frame(STACK_POINTER_AREA);
    if (annotated_frame_rule(machine->code, address, &base, &offset))
        registers[base] = in_frame(-(uint64_t)offset);
    else
        registers[convention.frame_pointer] = in_frame(FRAME_POINTER_AREA);
}

bool machine_fetch(struct machine *machine, struct instruction *instruction)
{
    machine->scopes.count = 0;
    if (machine->code->info)
        debug_info_scopes(machine->code->info, machine->state.address, &machine->scopes);
    return code_decode(&machine->code->instructions, machine->state.address, instruction);
}

struct value machine_place_of(const struct machine *machine, const struct holder *holder)
{
    struct value place = holder->kind == HELD_FIXED      ? value_constant(0)
                         : holder->kind == HELD_IN_FRAME ? in_frame(0)
                                                         : machine->state.registers[holder->base];

    place.offset += holder->offset;
    return place;
}

static const struct holders *holders_at(struct machine *machine, size_t level)
{
    return variables_of(machine->code, &machine->scopes.dies[0], &machine->scopes.dies[level]);
}

static struct type pointee_in_variable(struct machine *machine, struct value address,
                                       bool *in_variable)
{
    for (size_t level = machine->scopes.count; level--;) {
        const struct holders *holders = holders_at(machine, level);

        for (const struct holder *it = holders->items; it < holders->items + holders->count; it++) {
            if (it->kind == HELD_AS_SUM || !holder_covers(it, machine->state.address))
                continue;
            struct value place = machine_place_of(machine, it);
            uint64_t within = address.offset - place.offset;

            if (!value_is_exact(place, address.origin) || within >= it->piece_size ||
                within >= type_size(it->type))
                continue;
            *in_variable = !type_is_class(it->type);
            return members_pointee_at(it->type, it->piece_offset + within, address.step);
        }
    }
    return (struct type){0};
}

static bool is_data(const struct module *module, uint64_t address)
{
    vec_each (segment, &module->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
            address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static struct type pointee_in_global(struct machine *machine, struct value address,
                                     bool *in_variable)
{
    struct type found = pointee_in_variable(machine, address, in_variable);
    Dwarf_Die variable;
    uint64_t within;

    if (found.code || !definitions_variable(&machine->code->definitions, &machine->scopes.dies[0],
                                            address.offset, &variable, &within))
        return found;
    struct type type = type_of(machine->code, &variable);

    *in_variable = !type_is_class(type);
    return members_pointee_at(type, within, address.step);
}

static struct type pointee_in_object(struct value address)
{
    uint64_t size = type_size(address.type);

    if (!size)
        return (struct type){0};
    /* Past the end of a class lies a derived one's member as often as the next element. */
    if (!type_is_class(address.type))
        address.offset %= size;
    return members_pointee_at(address.type, address.offset, address.step % size ? address.step : 0);
}

struct type machine_pointee_at(struct machine *machine, struct value address, bool *in_variable)
{
    *in_variable = false;
    if (address.origin == FROM_OBJECT)
        return pointee_in_object(address);
    if (address.origin == FROM_FRAME)
        return pointee_in_variable(machine, address, in_variable);
    if (address.origin == FROM_ZERO && address.step % WORD == 0 && machine->scopes.count &&
        is_data(machine->code->image->module, address.offset))
        return pointee_in_global(machine, address, in_variable);
    return (struct type){0};
}

/* A register's value. If that is unknown, DWARF may say which pointer variable is in it. */
static struct value read_pointer(struct machine *machine, int number)
{
    struct value value = machine->state.registers[number], best = value;

    if (value.origin || value.step != 1)
        return value;
    for (size_t level = 0; level < machine->scopes.count; level++) {
        const struct holders *holders = holders_at(machine, level);

        for (const struct holder *it = holders->items; it < holders->items + holders->count; it++) {
            if (it->kind != HELD_AS_SUM || it->base != number ||
                !holder_covers(it, machine->state.address))
                continue;
            struct type type = members_pointee_at(it->type, it->piece_offset, 0);

            /* A pointer to a class is also one to its base, which knows fewer members. */
            if (type.code && (!best.origin || members_begin_with(type, best.type)))
                best = (struct value){
                    .origin = FROM_OBJECT, .offset = -(uint64_t)it->offset, .type = type};
        }
    }
    return best;
}

static struct value sum_of(struct machine *machine, const struct operand *operand)
{
    struct value sum = value_constant(operand->offset);

    if (operand->opaque)
        return unknown(machine);
    if (operand->base != NO_REGISTER)
        sum = add(machine, sum, read_pointer(machine, operand->base));
    if (operand->index == NO_REGISTER)
        return sum;
    return add(machine, sum,
               operand->scale == 1 ? read_pointer(machine, operand->index)
                                   : value_multiply(machine->state.registers[operand->index],
                                                    operand->scale, ++machine->unknowns));
}

static struct value load(struct machine *machine, struct value address, unsigned size)
{
    struct value value = unknown(machine);
    bool in_variable;

    for (const struct slot *it = machine->state.slots; it < machine->state.slots + SLOT_COUNT; it++)
        if (value_is_exact(address, FROM_FRAME) && it->offset && it->offset == address.offset)
            value = it->value;
    if (size != WORD || value.origin == FROM_BLOCK)
        return value;
    if (value_is_exact(address, FROM_ZERO) && annotated_slot_value(machine->code, address.offset))
        return value_constant(annotated_slot_value(machine->code, address.offset));
    struct type type = machine_pointee_at(machine, address, &in_variable);

    return type.code ? (struct value){.origin = FROM_OBJECT, .type = type} : value;
}

static struct value read_operand(struct machine *machine, const struct operand *operand)
{
    struct value value = sum_of(machine, operand);

    if (operand->in_memory)
        value = load(machine, value, operand->size);
    return value.origin && operand->size != WORD ? unknown(machine) : value;
}

static void remember(struct state *state, struct store store)
{
    struct slot *spare = NULL;

    for (struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
        if (slot->offset - store.address.offset < store.size ||
            store.address.offset - slot->offset < WORD)
            *slot = (struct slot){0};
        if (slot->value.origin != FROM_BLOCK && (!spare || spare->offset))
            spare = slot;
    }
    if (spare && store.size == WORD)
        *spare = (struct slot){store.address.offset, store.value};
}

static struct store write_operand(struct machine *machine, const struct operand *target,
                                  struct value value)
{
    if (!target->in_memory) {
        if (target->base != NO_REGISTER)
            machine->state.registers[target->base] = target->size < 4 ? unknown(machine) : value;
        /* What goes into a vector register is lost from sight, as if it were stored. */
        return target->opaque ? (struct store){WORD, unknown(machine), value} : (struct store){0};
    }
    struct store store = {target->size, sum_of(machine, target), value};

    if (value_is_exact(store.address, FROM_FRAME))
        remember(&machine->state, store);
    return store;
}

static struct store push_or_pop(struct machine *machine, const struct instruction *instruction)
{
    struct operand top = {
        .in_memory = true, .base = convention.stack_pointer, .index = NO_REGISTER, .size = WORD};
    bool push = instruction->operation == OP_PUSH;
    struct value value = push ? read_operand(machine, &instruction->source) : unknown(machine);

    machine->state.registers[convention.stack_pointer].offset += push ? -WORD : WORD;
    return write_operand(machine, push ? &top : &instruction->target, value);
}

/* Aligning, tagging or choosing leaves a pointer somewhere in the block. */
static struct store execute_other(struct machine *machine, const struct instruction *instruction)
{
    const struct operand *operands[] = {&instruction->source, &instruction->target};
    struct value value = unknown(machine);
    struct store store = {0};

    if (instruction->target.size) {
        for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
            if (!operands[i]->in_memory && operands[i]->size == WORD &&
                operands[i]->base != NO_REGISTER &&
                machine->state.registers[operands[i]->base].origin == FROM_BLOCK)
                value.origin = FROM_BLOCK;
        store = write_operand(machine, &instruction->target, value);
    }
    uint32_t spared = 1U << convention.stack_pointer;

    if (instruction->target.size && !instruction->target.in_memory && !instruction->target.opaque &&
        instruction->target.base != NO_REGISTER)
        spared |= 1U << instruction->target.base;
    clobber(machine, instruction->clobbers & ~spared);
    return store;
}

static struct value multiply(struct machine *machine, struct value a, struct value b)
{
    if (value_is_exact(a, FROM_ZERO))
        return value_multiply(b, a.offset, ++machine->unknowns);
    return value_is_exact(b, FROM_ZERO) ? value_multiply(a, b.offset, ++machine->unknowns)
                                        : unknown(machine);
}

/* A size that overflowed is replaced by the largest, and no block comes of that. */
static struct value choose(struct machine *machine, struct value a, struct value b)
{
    struct value either = unknown(machine);

    if (value_is_exact(a, FROM_ZERO) && a.offset == UINT64_MAX)
        return b;
    if (value_is_exact(b, FROM_ZERO) && b.offset == UINT64_MAX)
        return a;
    either.origin = a.origin == FROM_BLOCK || b.origin == FROM_BLOCK ? FROM_BLOCK : FROM_ZERO;
    return either;
}

static struct value compute(struct machine *machine, const struct instruction *instruction)
{
    struct value source = read_operand(machine, &instruction->source);

    switch (instruction->operation) {
    case OP_MULTIPLY:
        return multiply(machine, source, read_operand(machine, &instruction->second));
    case OP_CHOOSE:
        return choose(machine, source,
                      read_operand(machine, instruction->second.size ? &instruction->second
                                                                     : &instruction->target));
    case OP_SUBTRACT:
        if (source.origin)
            return unknown(machine);
        source = value_multiply(source, -1, 0);
        /* fallthrough */
    case OP_ADD:
        return add(machine, read_operand(machine, &instruction->target), source);
    default:
        return source;
    }
}

struct store machine_execute(struct machine *machine, const struct instruction *instruction)
{
    struct store store = {0};

    machine->state.tested_block &= instruction->keeps_flags;
    switch (instruction->operation) {
    case OP_MOVE:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY:
    case OP_CHOOSE:
        store = write_operand(machine, &instruction->target, compute(machine, instruction));
        clobber(machine, instruction->clobbers);
        break;
    case OP_PUSH:
    case OP_POP:
        store = push_or_pop(machine, instruction);
        break;
    case OP_TEST:
        machine->state.tested_block =
            read_operand(machine, &instruction->source).origin == FROM_BLOCK;
        break;
    case OP_CALL:
        clobber(machine, ~convention.preserved);
        machine->state.tested_block = false;
        break;
    case OP_OTHER:
    case OP_LEAVE:
        store = execute_other(machine, instruction);
        break;
    default:
        break;
    }
    machine->state.address = instruction->next;
    return store;
}
