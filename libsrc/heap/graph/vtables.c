/*
 * By the Itanium ABI, a vtable pointer points after two words: the offset to the top of the object,
 * and the class's type_info. They are read from the file, since their pages may not be resident.
 */
#include "heap/graph/vtables.h"

#include "arch/arch.h"
#include "heap/dump/memory_reader.h"
#include "symbols/demangle.h"

enum {
    MAX_TYPE_NAME = 4096
};

/* The demangled symbol, without the words for what kind of symbol it is. */
static char *class_in(const char *symbol, const char *kind)
{
    AUTO_FREE char *unversioned = xasprintf("%.*s", (int)strcspn(symbol, "@"), symbol);
    AUTO_FREE char *name = demangle_symbol(unversioned);

    return strncmp(name, kind, strlen(kind)) == 0 ? xstrdup(name + strlen(kind)) : NULL;
}

/* What the loader leaves in a slot: a symbol, or else an address in the file. */
static struct relocation slot_value(struct module_file *file, uint64_t slot)
{
    struct relocation value = relocations_find(&file->relocations, slot);

    if (value.type == ARCH_RELOCATION_RELATIVE)
        value.address = value.addend;
    else if (!value.type)
        module_read(file->module, slot, &value.address, sizeof(value.address));
    return value;
}

/* A type_info is itself an object of one of the C++ runtime's classes. */
static bool is_type_info(const struct loaded_module *module, uint64_t address)
{
    static const char runtime_vtable[] = "_ZTVN10__cxxabiv1";
    struct relocation vtable = slot_value(module->file, address);
    const struct symbol *copied =
        vtable.symbol ? NULL : module_data_symbol(module, module->bias + vtable.address);
    const char *name = copied ? copied->name : vtable.symbol;

    return name && strncmp(name, runtime_vtable, strlen(runtime_vtable)) == 0;
}

/* A stripped file still has the names that typeid() gives. */
static char *name_from_type_info(const struct loaded_module *module, uint64_t vtable)
{
    struct relocation type_info = slot_value(module->file, vtable - WORD_SIZE);
    char mangled[MAX_TYPE_NAME] = {0};

    if (type_info.symbol)
        return class_in(type_info.symbol, "typeinfo for ");
    if (!type_info.address || !is_type_info(module, type_info.address))
        return NULL;
    module_read(module->file->module,
                slot_value(module->file, type_info.address + WORD_SIZE).address, mangled,
                sizeof(mangled) - 1);

    /* A star marks the name of a local class. */
    AUTO_FREE char *symbol = xasprintf("_ZTS%s", mangled + (*mangled == '*'));

    return class_in(symbol, "typeinfo name for ");
}

char *vtable_class_name(const struct loaded_module *module, uint64_t pointer)
{
    const struct symbol *symbol = module_data_symbol(module, pointer);
    uint64_t vtable = pointer - module->bias, offset_to_top = 1;

    module_read(module->file->module, vtable - 2 * WORD_SIZE, &offset_to_top,
                sizeof(offset_to_top));
    if (pointer % WORD_SIZE || offset_to_top)
        return NULL;
    return symbol ? class_in(symbol->name, "vtable for ") : name_from_type_info(module, vtable);
}
