/* Where a call or a jump leads, seen through the PLT, the GOT and the loader's relocations. */
#pragma once

#include "disasm/machine_code.h"

struct destination {
    uint64_t address; /* 0 if it is unknown, or in another module */
    const char *name; /* if the loader binds it by name */
    bool variable;    /* it goes through a pointer, and the rest tells only of its first value */
};

struct destination plt_resolve(struct code *code, const struct instruction *instruction);

/* What the function pointer at `slot` starts out with. */
struct destination plt_resolve_slot(struct code *code, uint64_t slot);

/* Whether a function of libc or the C++ runtime never returns. The name may be demangled. */
bool plt_never_returns(const char *name);
