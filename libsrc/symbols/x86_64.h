/* A module's x86-64 instructions, as Capstone decodes them. */
#pragma once

#include <capstone/capstone.h>

#include "base/map.h"
#include "elf/module.h"

/* As DWARF numbers them. */
enum x86_register {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    X86_REGISTER_COUNT
};

struct x86_reader {
    const struct module *module;
    csh capstone;
    cs_insn *decoded;
    struct map pages; /* a page's number in the file to its bytes */
};

/* False if the module is for another CPU. */
bool x86_reader_init(struct x86_reader *reader, const struct module *module);
void x86_reader_deinit(struct x86_reader *reader);

/* Valid until the next call. NULL if the address is not executable, or holds no instruction. */
const cs_insn *x86_read(struct x86_reader *reader, uint64_t address);

/* The general register that Capstone's name is all or part of; -1 if there is none. */
int x86_register_number(unsigned name);
