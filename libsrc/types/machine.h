/* An abstract interpreter: runs instructions on what is known of the registers and the frame. */
#pragma once

#include "types/value.h"
#include "types/variables.h"

enum {
    SLOT_COUNT = 12
};

/* What differs between the paths through a function. */
struct state {
    uint64_t address;
    struct value registers[REGISTER_COUNT];
    struct slot {
        uint64_t offset; /* in the frame; 0 if the slot is unused */
        struct value value;
    } slots[SLOT_COUNT];
    bool tested_block; /* the flags say whether the block is null */
};

struct machine {
    struct annotated_code *code;
    struct state state;
    struct scopes scopes; /* at the state's address; none without DWARF */
    uint64_t unknowns;    /* counts the unknown numbers, to give each its own id */
};

/* What an instruction wrote to memory. */
struct store {
    unsigned size; /* 0 if nothing */
    struct value address, value;
};

/* Forgets everything, and goes to an address. */
void machine_reset(struct machine *machine, uint64_t address);

/* Looks up the scopes and reads the instruction at the state's address. */
bool machine_fetch(struct machine *machine, struct instruction *instruction);

/* Leaves the state at the next instruction, even after a branch. A call returns nothing known. */
struct store machine_execute(struct machine *machine, const struct instruction *instruction);

/* The address of a variable that is in memory. */
struct value machine_place_of(const struct machine *machine, const struct holder *holder);

/* What the pointer that belongs at an address is declared to point to. */
struct type machine_pointee_at(struct machine *machine, struct value address, bool *in_variable);

static inline bool holder_covers(const struct holder *holder, uint64_t address)
{
    return holder->start <= address && address < holder->end;
}
