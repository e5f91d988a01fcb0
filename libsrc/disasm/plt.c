#include "disasm/plt.h"

#include <fnmatch.h>

#include "arch/arch.h"

static void read_ifuncs(struct code *code)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table = module_section(code->module, ".symtab", &header)
                         ?: module_section(code->module, ".dynsym", &header);
    Elf_Data *data = elf_getdata(table, NULL);

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC &&
            !map_find(&code->ifuncs, symbol.st_value))
            *map_insert(&code->ifuncs, symbol.st_value, NULL) =
                (uintptr_t)elf_strptr(code->module->elf, header.sh_link, symbol.st_name);
    code->read_ifuncs = true;
}

/* glibc and static programs call memset and its like through slots that an ifunc's resolver fills.
 */
static const char *ifunc_name(struct code *code, uint64_t resolver)
{
    if (!code->read_ifuncs)
        read_ifuncs(code);
    const uint64_t *name = map_find(&code->ifuncs, resolver);

    return name ? (const char *)*name : NULL;
}

struct destination plt_resolve_slot(struct code *code, uint64_t slot)
{
    struct relocation relocation = relocations_find(&code->relocations, slot);
    struct destination found = {.variable = true};

    switch (relocation.type) {
    case ARCH_RELOCATION_PLT:
    case ARCH_RELOCATION_GOT:
    case ARCH_RELOCATION_ABSOLUTE:
        return (struct destination){relocation.is_function ? relocation.address : 0,
                                    relocation.symbol, relocation.type == ARCH_RELOCATION_ABSOLUTE};
    case ARCH_RELOCATION_IFUNC:
        return (struct destination){.name = ifunc_name(code, relocation.addend)};
    case ARCH_RELOCATION_RELATIVE:
        found.address = relocation.addend;
        return found;
    default:
        module_read(code->module, slot, &found.address, sizeof(found.address));
        return found;
    }
}

struct destination plt_resolve(struct code *code, const struct instruction *instruction)
{
    struct instruction stub;

    if (!instruction->destination)
        return instruction->slot ? plt_resolve_slot(code, instruction->slot)
                                 : (struct destination){.variable = true};
    if (code_decode_entry(code, instruction->destination, &stub) && stub.operation == OP_JUMP &&
        stub.slot) {
        struct destination linked = plt_resolve_slot(code, stub.slot);

        if (linked.name && !linked.variable)
            return linked;
    }
    return (struct destination){.address = instruction->destination};
}

bool plt_never_returns(const char *name)
{
    static const char *const patterns[] = {
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "thrd_exit",
        "err",
        "errx",
        "verr",
        "verrx",
        "*longjmp*",
        "__assert*_fail",
        "__stack_chk_fail",
        "__chk_fail",
        "_Unwind_Resume",
        "__cxa_*throw*",
        "__cxa_bad_*",
        "std::terminate",
        "_ZSt9terminatev",
        "std::*__throw_*",
        "_Z*St*__throw_*",
    };

    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}
