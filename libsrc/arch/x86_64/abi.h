/* The constants of x86-64 Linux. Those that name ELF's need <elf.h> only where they are used. */
#pragma once

#define ARCH_NAME "x86-64"
#define ARCH_FOLDER "arch/x86_64/"
#define ARCH_STEP_HEADER "arch/x86_64/step.h"
#define ARCH_IN_PROCESS_HEADER "arch/x86_64/in_process.h"

/* A program's addresses fit in this many bits. */
#define ARCH_ADDRESS_BITS 47
/* The bits of a pointer that are no tag, which the CPU would ignore. */
#define ARCH_POINTER_MASK (~0ULL)

/* Where the number of an address space goes, in a 64-bit key that also holds an address and a flag.
 */
#define ARCH_SPACE_BITS 16
#define ARCH_SPACE_IN_KEY(space) ((space) << ARCH_ADDRESS_BITS)
#define ARCH_SPACE_OF_KEY(key, count) ((key) >> ARCH_ADDRESS_BITS & 0xffff)

#define ARCH_SYSTEM_CALL_CODE "\x0f\x05"

/* The registers that a stack walk restores, by DWARF's numbers. 16 is the return address. */
#define ARCH_DWARF_RBX 3
#define ARCH_DWARF_RBP 6
#define ARCH_DWARF_RSP 7
#define ARCH_FOLLOWED_REGISTERS ARCH_DWARF_RBP, ARCH_DWARF_RBX, 16
#define ARCH_FOLLOWED_COUNT 3
#define ARCH_FOLLOWED_GENERAL 2 /* how many of those are general registers */

#define ARCH_CFI_TELLS_OF_SIGNING(op) 0

#define ARCH_ELF_MACHINE EM_X86_64

/* What the loader writes into a slot. */
#define ARCH_RELOCATION_PLT R_X86_64_JUMP_SLOT     /* a function's address, for a PLT entry */
#define ARCH_RELOCATION_GOT R_X86_64_GLOB_DAT      /* a symbol's address */
#define ARCH_RELOCATION_ABSOLUTE R_X86_64_64       /* a symbol's address plus the addend */
#define ARCH_RELOCATION_RELATIVE R_X86_64_RELATIVE /* the file's load address plus the addend */
#define ARCH_RELOCATION_IFUNC R_X86_64_IRELATIVE   /* what the resolver at the addend returns */

/* The instruction that the kernel writes for a uprobe. */
#define ARCH_BREAKPOINT "\xcc"
#define ARCH_SYSCALL_URETPROBE 335 /* which ends a return probe, from Linux 6.11 */
#define ARCH_URETPROBE_FUNCTION "__x64_sys_uretprobe"

/* Where a thread has the values of its pthread keys, from the thread pointer. */
#define ARCH_GLIBC_THREAD_KEYS 0x510  /* struct pthread's `specific` */
#define ARCH_MUSL_THREAD_KEYS 128     /* its `tsd` */
#define ARCH_THREAD_RECORD_IS_BELOW 0 /* it begins at the thread pointer */
#define ARCH_GLIBC_MUTEX_SIZE 40

#define ARCH_CODE_SEGMENT 0x33                     /* of a 64-bit program */
#define ARCH_THREAD_POINTER_MEMBER "thread.fsbase" /* of the kernel's struct task_struct */

/* The kernel's array of struct page begins at a multiple of this. */
#define ARCH_PAGE_ARRAY_ALIGNMENT (1ULL << 30)

/* All of the kernel's code lies in the top 2 GiB, and its modules lie above this. */
#define ARCH_IS_KERNEL_CODE(word) ((word) >> 32 == 0xffffffff && (int32_t)(word) < -(16 << 20))
#define ARCH_LOWEST_MODULE 0xffffffffa0000000ULL
