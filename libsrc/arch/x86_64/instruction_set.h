/* The sizes that arch/instruction.h needs, for x86-64. */
#pragma once

enum {
    REGISTER_COUNT = 16,    /* general registers */
    REGISTER_ARGUMENTS = 6, /* how many of a call's arguments go in registers */
    LONGEST_INSTRUCTION = 15,
    INSTRUCTION_ALIGNMENT = 1,
    LARGEST_ALIGNMENT = 16, /* that is usual for a function */
    BUILDS_ADDRESSES_IN_STEPS = 0,
    HAS_COMPACT_SWITCHES = 0,
};
