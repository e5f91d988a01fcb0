/* The constants of arm64 Linux. Those that name ELF's need <elf.h> only where they are used. */
#pragma once

#define ARCH_NAME "arm64"
#define ARCH_FOLDER "arch/aarch64/"
#define ARCH_STEP_HEADER "arch/aarch64/step.h"
#define ARCH_IN_PROCESS_HEADER "arch/aarch64/in_process.h"

/* A program's addresses fit in this many bits. It gets one over 48 bits only by asking for it. */
#define ARCH_ADDRESS_BITS 52

/* The CPU ignores a pointer's top byte, and some allocators keep a tag there. */
#define ARCH_POINTER_MASK (~0ULL >> 8)

/*
 * Where the number of an address space goes, in a 64-bit key that also holds an address and one
 * flag. 11 bits are free. The other four share bits 48 to 51 with the address, and come into use
 * only once a window has seen 2,048 processes.
 */
#define ARCH_SPACE_BITS 15
#define ARCH_SPACE_IN_KEY(space) (((space)&0x7ffULL) << 52 | ((space)&0x7800ULL) << 37)
#define ARCH_SPACE_OF_KEY(key, count)                                                              \
    (((key) >> 52 & 0x7ff) | ((count) > 0x800 ? (key) >> 37 & 0x7800 : 0))

#define ARCH_SYSTEM_CALL_CODE "\x01\x00\x00\xd4"

/* The registers that a stack walk restores, by DWARF's numbers. The last has the return address. */
#define ARCH_DWARF_FP 29
#define ARCH_DWARF_LR 30
#define ARCH_DWARF_SP 31
#define ARCH_FOLLOWED_REGISTERS ARCH_DWARF_FP, ARCH_DWARF_LR
#define ARCH_FOLLOWED_COUNT 2
#define ARCH_FOLLOWED_GENERAL 2 /* how many of those are general registers */

/* The call frame instructions that say whether the return address is signed. */
#define ARCH_CFI_TELLS_OF_SIGNING(op) ((op) == 0x2c || (op) == 0x2d)

#define ARCH_ELF_MACHINE EM_AARCH64

/* What the loader writes into a slot. */
#define ARCH_RELOCATION_PLT R_AARCH64_JUMP_SLOT     /* a function's address, for a PLT entry */
#define ARCH_RELOCATION_GOT R_AARCH64_GLOB_DAT      /* a symbol's address */
#define ARCH_RELOCATION_ABSOLUTE R_AARCH64_ABS64    /* a symbol's address plus the addend */
#define ARCH_RELOCATION_RELATIVE R_AARCH64_RELATIVE /* the file's load address plus the addend */
#define ARCH_RELOCATION_IFUNC R_AARCH64_IRELATIVE   /* what the resolver at the addend returns */

/* The instruction that the kernel writes for a uprobe: brk #5. */
#define ARCH_BREAKPOINT "\xa0\x00\x20\xd4"

/*
 * Where a thread has the values of its pthread keys. musl's place counts from the thread pointer.
 * glibc's counts from the start of its struct pthread, which ends there and varies in size.
 */
#define ARCH_GLIBC_THREAD_KEYS 0x310 /* `specific` */
#define ARCH_MUSL_THREAD_KEYS (-88)  /* `tsd` */
#define ARCH_THREAD_RECORD_IS_BELOW 1
#define ARCH_GLIBC_MUTEX_SIZE 48

/* Of the kernel's struct task_struct. It is brought up to date whenever the thread leaves a CPU. */
#define ARCH_THREAD_POINTER_MEMBER "thread.uw.tp_value"

/* Other CPUs may see a CPU's loads and stores in another order than the program's. */
#define ARCH_REORDERS_MEMORY

/* Modules may lie on either side of the kernel's own code. */
#define ARCH_LOWEST_MODULE 0xfff0000000000000ULL
