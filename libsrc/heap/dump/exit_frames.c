#include "heap/dump/exit_frames.h"

#include <fnmatch.h>

#include "heap/sorted.h"

enum {
    MAX_FRAMES = 12
};

static bool frame_address(Dwarf_Frame *frame, const struct thread_state *thread, uint64_t *address)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx ||
        ops->number >= MAX_GENERAL_REGISTERS)
        return false;
    *address = thread->general[ops->number] + ops->number2;
    return true;
}

/* Leaves `*value` alone if the frame has not saved the register. False for any rule but those. */
static bool restore(Dwarf_Frame *frame, int number, uint64_t address, struct reader *reader,
                    uint64_t *value)
{
    Dwarf_Op room[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &ops, &count))
        return false;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
        *value = reader_word(reader, address + ops[1].number);
        return true;
    }
    return count == 0;
}

/* Makes the state that of the caller, with only the registers that a call preserves. */
static bool step_out(struct thread_state *thread, struct module_file *file, uint64_t place,
                     struct reader *reader)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    uint64_t address;

    file->cfi = file->cfi ?: dwarf_getcfi_elf(file->module->elf);
    if (dwarf_cfi_addrframe(file->cfi, place, &frame) || !frame_address(frame, thread, &address))
        return false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, NULL);

    if (return_column >= 0 && return_column < MAX_GENERAL_REGISTERS)
        thread->pc = thread->general[return_column];
    if (!restore(frame, return_column, address, reader, &thread->pc))
        return false;
    for (int number = 0; number < MAX_GENERAL_REGISTERS; number++) {
        if (!(preserved_registers >> number & 1))
            thread->general[number] = 0;
        else if (!restore(frame, number, address, reader, &thread->general[number]))
            return false;
    }
    thread->pc = code_address(thread->pc);
    thread->stack_pointer = thread->general[stack_pointer_register] = address;
    return true;
}

void leave_exit_frames(struct thread_state *thread, const module_list *modules,
                       struct reader *reader)
{
    struct thread_state state = *thread;

    for (int level = 0; level < MAX_FRAMES; level++) {
        /* exit() never returns, so the address after a call of it may be another function's. */
        const struct loaded_module *module = item_holding(modules, state.pc - 1);
        uint64_t place = module ? state.pc - 1 - module->bias : 0;
        const struct symbol *symbol =
            module ? symbol_table_find(image_own_symbols(module->file->image), place) : NULL;
        const char *name = symbol ? symbol->name : "";
        bool is_exit = !fnmatch("?(_|quick_)[eE]xit", name, FNM_EXTMATCH);

        if (!module ||
            !(is_exit || module_file_is_libc(module->file) || module->file->is_memscopes ||
              !strcmp(name, "__run_exit_handlers")) ||
            !step_out(&state, module->file, place, reader))
            return;
        if (is_exit) {
            *thread = state;
            thread->is_at_call = true;
        }
    }
}
