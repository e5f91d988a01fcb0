/* The sizes that arch/instruction.h needs, for arm64. */
#pragma once

enum {
    REGISTER_COUNT = 32,      /* general registers, and the stack pointer */
    REGISTER_ARGUMENTS = 6,   /* how many of a call's arguments we follow; eight go in registers */
    LONGEST_INSTRUCTION = 48, /* with all that the decoder reads ahead */
    INSTRUCTION_ALIGNMENT = 4,
    LARGEST_ALIGNMENT = 64,        /* that is usual for a function; glibc's assembly has it */
    BUILDS_ADDRESSES_IN_STEPS = 1, /* adrp gives a page, and later instructions add to it */
    HAS_COMPACT_SWITCHES = 1,      /* their tables hold small distances from a label in the code */
};
