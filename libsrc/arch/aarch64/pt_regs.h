/* For BPF programs: what the registers that the kernel has saved mean, on arm64. */
#pragma once

/* The kernel's has more after these. */
struct pt_regs {
    u64 x[29], fp, lr, sp, pc, pstate, orig_x0;
    s32 syscallno;
};

/* How far a call moves the stack pointer. */
#define CALL_PUSHES 0
#define PSTATE_32_BIT 0x10

#define regs_pc(regs) ((regs)->pc)
#define regs_sp(regs) ((regs)->sp)
#define regs_result(regs) ((regs)->x[0])
#define regs_are_native(regs) (!((regs)->pstate & PSTATE_32_BIT))

/* Of a function that is at its entry or its `ret`, with this stack pointer. */
#define regs_return_address(regs, sp) ((regs)->lr)

/* Both number the arguments from 1. */
static inline void load_call_arguments(u64 *arguments, struct pt_regs *regs)
{
    arguments[1] = regs->x[0];
    arguments[2] = regs->x[1];
    arguments[3] = regs->x[2];
    arguments[4] = regs->x[3];
    arguments[5] = regs->x[4];
    arguments[6] = regs->x[5];
}

static inline void load_syscall_arguments(u64 *arguments, struct pt_regs *regs)
{
    load_call_arguments(arguments, regs);
}

/* A walk that begins at the instruction that is to run next. */
static inline struct walk walk_from(struct pt_regs *regs)
{
    return (struct walk){regs->pc, regs->sp, .fp.value = regs->fp, .lr = regs->lr,
                         .interrupted = 1};
}

/* The same from registers that only a helper can read. */
#define saved_register_at(regs, name)                                                              \
    kernel_word((u64)(regs) + __builtin_offsetof(struct pt_regs, name))
#define walk_from_saved(regs)                                                                      \
    ((struct walk){saved_register_at(regs, pc), saved_register_at(regs, sp),                       \
                   .fp.value = saved_register_at(regs, fp), .lr = saved_register_at(regs, lr),     \
                   .interrupted = 1})
#define saved_syscall_number(regs) ((u32)saved_register_at(regs, syscallno))

/* Reads the registers that a walk has left on the stack, so that it can go on elsewhere. */
#define load_walk_registers(walk, reader) register_value(&(walk)->fp, reader)

/* A return probe's trampoline is one breakpoint, and makes no system call. */
enum {
    TRAMPOLINE_SIZE = 4,
    TRAMPOLINE_SYSCALL_END = TRAMPOLINE_SIZE,
};

#define trampoline_depth(offset) 0
