/* For BPF programs: what the registers that the kernel has saved mean, on x86-64. */
#pragma once

struct pt_regs {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    u64 ip, cs, flags, sp, ss;
};

/* How far a call moves the stack pointer. */
#define CALL_PUSHES 8

#define regs_pc(regs) ((regs)->ip)
#define regs_sp(regs) ((regs)->sp)
#define regs_result(regs) ((regs)->ax)
#define regs_are_native(regs) ((u16)(regs)->cs == ARCH_CODE_SEGMENT)

/* Of a function that is at its entry or its `ret`, with this stack pointer. */
#define regs_return_address(regs, sp) user_word(sp)

/* Both number the arguments from 1. */
static inline void load_call_arguments(u64 *arguments, struct pt_regs *regs)
{
    arguments[1] = regs->di;
    arguments[2] = regs->si;
    arguments[3] = regs->dx;
    arguments[4] = regs->cx;
    arguments[5] = regs->r8;
    arguments[6] = regs->r9;
}

static inline void load_syscall_arguments(u64 *arguments, struct pt_regs *regs)
{
    load_call_arguments(arguments, regs);
    arguments[4] = regs->r10;
}

/* A walk that begins at the instruction that is to run next. */
static inline struct walk walk_from(struct pt_regs *regs)
{
    return (struct walk){regs->ip, regs->sp, .bp.value = regs->bp, .bx.value = regs->bx,
                         .interrupted = 1};
}

/* The same from registers that only a helper can read. */
#define saved_register_at(regs, name)                                                              \
    kernel_word((u64)(regs) + __builtin_offsetof(struct pt_regs, name))
#define walk_from_saved(regs)                                                                      \
    ((struct walk){saved_register_at(regs, ip), saved_register_at(regs, sp),                       \
                   .bp.value = saved_register_at(regs, bp),                                        \
                   .bx.value = saved_register_at(regs, bx), .interrupted = 1})
#define saved_syscall_number(regs) saved_register_at(regs, orig_ax)

/* Reads the registers that a walk has left on the stack, so that it can go on elsewhere. */
#define load_walk_registers(walk, reader)                                                          \
    (register_value(&(walk)->bp, reader), register_value(&(walk)->bx, reader))

/*
 * From Linux 6.11 a return probe's trampoline pushes three registers, makes a system call that
 * puts the return address in place of the first, pops the other two, and returns. A signal may
 * come at any of its instructions.
 */
enum {
    TRAMPOLINE_SYSCALL_END = 13,
    TRAMPOLINE_SIZE = 17,
};

/* How many bytes the trampoline has on the stack, that far into its code. */
static inline u64 trampoline_depth(u64 offset)
{
    return offset < 4 ? 8 * offset : offset <= TRAMPOLINE_SYSCALL_END ? 24 : 8 * (17 - offset);
}
