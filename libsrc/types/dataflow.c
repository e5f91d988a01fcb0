#include "types/dataflow.h"

#include <sys/param.h>

#include "types/callees.h"
#include "types/machine.h"
#include "types/members.h"

enum {
    LEAD_IN_BYTES = 48, /* before the call, to see the size and where the result is to go */
    MAX_LEAD_IN = 128,  /* this and the next two count instructions */
    MAX_STEPS = 400,
    STEPS_TO_CONFIRM = 32, /* after a type is named, to meet a better or a conflicting one */
};

struct dataflow {
    struct machine machine;
    struct clues *clues;
    struct scopes at_call;
    int call_line;
    uint64_t function_start, function_end; /* for code without DWARF */
    VEC(struct state) pending;
    struct map visited;
};

static void read_arguments(const struct state *state, struct value arguments[REGISTER_ARGUMENTS])
{
    for (int i = 0; i < REGISTER_ARGUMENTS; i++)
        arguments[i] = state->registers[convention.arguments[i]];
}

/* Decoding must begin at the start of an instruction: the function's, or one in the line table. */
static uint64_t lead_in_start(struct dataflow *flow, uint64_t return_address)
{
    Dwarf_Addr start;

    if (return_address - flow->function_start <= 2 * LEAD_IN_BYTES)
        return flow->function_start;

    for (int back = LEAD_IN_BYTES; flow->at_call.count && back > 0; back -= WORD) {
        Dwarf_Line *line = dwarf_getsrc_die(&flow->at_call.unit, return_address - back);

        if (dwarf_lineaddr(line, &start) == 0 && dwarf_haspc(&flow->at_call.dies[0], start) > 0)
            return start;
    }
    return return_address;
}

/* Runs up to the return address, and gives the arguments of the call before it. */
static void lead_in(struct dataflow *flow, uint64_t return_address,
                    struct value arguments[REGISTER_ARGUMENTS])
{
    struct machine *machine = &flow->machine;
    struct instruction instruction;

    machine_reset(machine, lead_in_start(flow, return_address));
    for (int i = 0; i < MAX_LEAD_IN && machine->state.address < return_address &&
                    machine_fetch(machine, &instruction);
         i++) {
        read_arguments(&machine->state, arguments);
        machine_execute(machine, &instruction);
        if (instruction.next == return_address)
            return;
        uint64_t target = instruction.destination;

        if (instruction.operation == OP_JUMP && target > instruction.address &&
            target < return_address)
            machine->state.address = target;
        else if (instruction.operation == OP_JUMP || instruction.operation >= OP_RETURN)
            machine_reset(machine, instruction.next);
    }
    machine_reset(machine, return_address);
    read_arguments(&machine->state, arguments);
}

/* The level of the first inlined call that began after the allocation; the count if none did. */
static size_t first_entered(struct dataflow *flow)
{
    struct scopes *scopes = &flow->machine.scopes;
    size_t level = 0;

    while (level < scopes->count && level < flow->at_call.count &&
           scopes->dies[level].addr == flow->at_call.dies[level].addr)
        level++;
    while (level < scopes->count && dwarf_tag(&scopes->dies[level]) != DW_TAG_inlined_subroutine)
        level++;
    return level;
}

static void note_holder(struct dataflow *flow, const struct holder *holder, enum evidence evidence)
{
    const struct state *state = &flow->machine.state;
    struct value place = machine_place_of(&flow->machine, holder);

    if (evidence == BY_VARIABLE && type_is_class(holder->type))
        evidence = BY_MEMBER;
    if (holder->kind == HELD_AS_SUM && value_is_exact(place, FROM_BLOCK))
        clues_add(flow->clues,
                  (struct claim){members_pointee_at(holder->type, holder->piece_offset, 0),
                                 place.offset, evidence});
    /* A variable with one slot for all its scope may be unset, and show what another left there. */
    if (holder->kind == HELD_AS_SUM || holder->throughout || !value_is_exact(place, FROM_FRAME))
        return;
    for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
        uint64_t within = slot->offset - place.offset;

        if (value_is_exact(slot->value, FROM_BLOCK) && within < holder->piece_size)
            clues_add(
                flow->clues,
                (struct claim){members_pointee_at(holder->type, holder->piece_offset + within, 0),
                               slot->value.offset, evidence});
    }
}

static void note_scope(struct dataflow *flow, Dwarf_Die *scope, bool entered, bool current)
{
    struct annotated_code *code = flow->machine.code;
    const struct holders *holders = variables_of(code, &flow->at_call.dies[0], scope);

    for (const struct holder *it = holders->items; it < holders->items + holders->count; it++) {
        if (!holder_covers(it, flow->machine.state.address) || (it->throughout && !current))
            continue;
        note_holder(flow, it,
                    !entered                                               ? BY_VARIABLE
                    : it->is_this && function_constructs(code, scope).code ? BY_CONSTRUCTOR
                                                                           : BY_PARAMETER);
    }
}

static void note_variables(struct dataflow *flow)
{
    struct scopes *scopes = &flow->machine.scopes;
    size_t entered = first_entered(flow);

    for (size_t level = 0; level < scopes->count; level++)
        note_scope(flow, &scopes->dies[level], level >= entered, true);
    /* The compiler interleaves scopes, so the variables of the call's own may still be live. */
    for (size_t level = 0; level < flow->at_call.count; level++)
        if (level >= scopes->count || scopes->dies[level].addr != flow->at_call.dies[level].addr)
            note_scope(flow, &flow->at_call.dies[level], false, false);
}

/* An inlined constructor may have no place for `this`, and still be seen to work on the block. */
static void note_inlined_constructor(struct dataflow *flow, uint64_t offset)
{
    struct scopes *scopes = &flow->machine.scopes;
    size_t level = first_entered(flow);
    uint64_t line;

    if (flow->clues->request == REQUEST_BYTES || level == scopes->count ||
        !die_number(&scopes->dies[level], DW_AT_call_line, &line) ||
        line != (uint64_t)flow->call_line)
        return;
    struct type type = function_constructs(flow->machine.code, &scopes->dies[level]);
    uint64_t start = flow->clues->request == REQUEST_NEW ? 0 : flow->clues->cookie;

    if (offset - start < type_size(type))
        clues_add(flow->clues, (struct claim){type, start, BY_CONSTRUCTOR});
}

static void note_store_into(struct dataflow *flow, struct store store)
{
    struct clues *clues = flow->clues;

    if (store.address.step) {
        clues->index_step = clues->index_step ?: store.address.step;
        return;
    }
    if (!clues->cookie && !clues->count && store.size == WORD &&
        first_entered(flow) == flow->machine.scopes.count)
        clues->cookie = store.address.offset + WORD;
    note_inlined_constructor(flow, store.address.offset);
}

static void note_store_of(struct dataflow *flow, struct store store, uint64_t address)
{
    struct state *state = &flow->machine.state;
    uint64_t next = TAKE_LEAVING(state->address, address);
    bool in_variable, local = store.address.origin == FROM_FRAME;
    struct type type = machine_pointee_at(&flow->machine, store.address, &in_variable);
    bool entered = first_entered(flow) < flow->machine.scopes.count;

    state->address = next;
    flow->clues->kept |= !local;
    if (!local && (store.value.offset || store.value.step) && (!type.code || type_is_byte(type)))
        flow->clues->carved = true;
    if (!store.value.step)
        clues_add(flow->clues, (struct claim){type, store.value.offset,
                                              local && in_variable && entered ? BY_PARAMETER
                                              : in_variable && !entered       ? BY_VARIABLE
                                                                              : BY_MEMBER});
}

static void note_reach(struct clues *clues, struct value value)
{
    if (value.origin == FROM_BLOCK && (int64_t)value.offset >= 0)
        clues->reach = MAX(clues->reach, value.step ? UINT64_MAX : value.offset);
}

static void note_return(struct dataflow *flow, struct value result)
{
    if (result.origin != FROM_BLOCK)
        return;
    struct type declared = flow->at_call.count ? type_of(flow->machine.code, &flow->at_call.dies[0])
                                               : (struct type){0};

    /* Whatever is left in the register of a function that returns no pointer means nothing. */
    if (flow->at_call.count && type_tag(declared) != DW_TAG_pointer_type)
        return;
    if (!result.step)
        clues_add(flow->clues, (struct claim){type_pointee(declared), result.offset, BY_RETURN});
    if (result.step || result.offset)
        flow->clues->carved = true;
    else
        flow->clues->returned = true;
}

/* False if the path ends here. */
static bool call(struct dataflow *flow, const struct instruction *instruction)
{
    struct machine *machine = &flow->machine;
    struct value arguments[REGISTER_ARGUMENTS];
    struct callee callee = annotated_callee(machine->code, instruction);
    int returned = callee_returned_argument(machine->code, callee);

    read_arguments(&machine->state, arguments);
    if (arguments[0].origin == FROM_BLOCK) {
        flow->clues->kept |= returned < 0 && !callee_never_returns(callee);
        if (!arguments[0].step)
            note_inlined_constructor(flow, arguments[0].offset);
    }
    callee_note_arguments(machine->code, callee, arguments, flow->clues);
    machine_execute(machine, instruction);
    struct type result = callee.function.addr && !callee.is_clone
                             ? type_pointee(type_of(machine->code, &callee.function))
                             : (struct type){0};

    if (returned >= 0)
        machine->state.registers[convention.result] = arguments[returned];
    else if (result.code)
        machine->state.registers[convention.result] =
            (struct value){.origin = FROM_OBJECT, .type = result};
    if (returned >= 0 && instruction->operation == OP_JUMP)
        note_return(flow, arguments[returned]);
    return instruction->operation == OP_CALL && !callee_never_returns(callee);
}

static bool in_function(struct dataflow *flow, uint64_t address)
{
    return flow->at_call.count ? dwarf_haspc(&flow->at_call.dies[0], address) > 0
                               : address >= flow->function_start && address < flow->function_end;
}

/* The path on which the allocation failed is left out: there the block's register is any NULL. */
static bool branch(struct dataflow *flow, const struct instruction *instruction)
{
    struct state *state = &flow->machine.state;
    enum operation operation = instruction->operation;
    bool inside = instruction->destination && in_function(flow, instruction->destination);

    if (operation == OP_JUMP && !inside)
        return call(flow, instruction);
    if (inside && !(state->tested_block && operation == OP_BRANCH_IF_ZERO)) {
        state->address = instruction->destination;
        vec_push(&flow->pending, *state);
    }
    state->address = instruction->next;
    return operation != OP_JUMP && !(state->tested_block && operation == OP_BRANCH_UNLESS_ZERO);
}

static bool holds_block(const struct state *state)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (state->registers[i].origin == FROM_BLOCK)
            return true;
    for (int i = 0; i < SLOT_COUNT; i++)
        if (state->slots[i].value.origin == FROM_BLOCK)
            return true;
    return false;
}

/* False if the path ends here. */
static bool step(struct dataflow *flow)
{
    struct machine *machine = &flow->machine;
    struct instruction instruction;
    bool unseen;

    map_insert(&flow->visited, machine->state.address, &unseen);
    if (!unseen || !holds_block(&machine->state) || !machine_fetch(machine, &instruction))
        return false;
    if (flow->at_call.count
            ? !machine->scopes.count || machine->scopes.dies[0].addr != flow->at_call.dies[0].addr
            : machine->scopes.count || !in_function(flow, instruction.address))
        return false;
    note_variables(flow);
    if (instruction.operation == OP_RETURN)
        note_return(flow, machine->state.registers[convention.result]);
    if (instruction.operation >= OP_RETURN)
        return false;
    if (instruction.operation == OP_CALL)
        return call(flow, &instruction);
    if (instruction.operation >= OP_BRANCH)
        return branch(flow, &instruction);
    struct store store = machine_execute(machine, &instruction);

    if (store.size && store.address.origin == FROM_BLOCK)
        note_store_into(flow, store);
    if (store.size == WORD && store.value.origin == FROM_BLOCK)
        note_store_of(flow, store, instruction.address);
    note_reach(flow->clues, store.address);
    for (int i = 0; i < REGISTER_COUNT; i++)
        note_reach(flow->clues, machine->state.registers[i]);
    return true;
}

static void explore(struct dataflow *flow)
{
    size_t claims = flow->clues->count;

    for (int left = MAX_STEPS; left > 0; left--) {
        if (!step(flow)) {
            if (!flow->pending.count)
                return;
            flow->machine.state = flow->pending.items[--flow->pending.count];
        }
        if (TAKE_LEAVING(claims, flow->clues->count) != flow->clues->count &&
            clues_name_a_type(flow->clues, BY_MEMBER))
            left = MIN(left, STEPS_TO_CONFIRM);
    }
}

void dataflow_follow(struct annotated_code *code, uint64_t return_address, bool innermost,
                     struct clues *clues)
{
    AUTO_FREE struct dataflow *flow = xcalloc(1, sizeof(*flow));
    const struct symbol *symbol = image_symbol_at(code->image, return_address - 1);
    struct callee callee = annotated_callee_before(code, return_address);
    struct value arguments[REGISTER_ARGUMENTS];

    if (!code->instructions.decoder || !callee_returns_block(callee))
        return;
    flow->machine.code = code;
    flow->clues = clues;
    flow->function_start = symbol ? symbol->address : 0;
    flow->function_end = symbol ? symbol->address + symbol->size : return_address + MAX_STEPS;
    if (code->info && debug_info_scopes(code->info, return_address - 1, &flow->at_call))
        dwarf_lineno(dwarf_getsrc_die(&flow->at_call.unit, return_address - 1), &flow->call_line);
    lead_in(flow, return_address, arguments);
    callee_note_request(code, callee, arguments, innermost, clues);
    flow->machine.state.registers[convention.result] = (struct value){.origin = FROM_BLOCK};
    explore(flow);
    vec_deinit(&flow->pending);
    map_deinit(&flow->visited);
}
