#include "sampler/probes.h"

/* In a section that the file holds, since the kernel finds a semaphore by its offset there. */
volatile struct sampler_switches switches __attribute__((section(SAMPLER_SWITCHES_SECTION), used));

_Static_assert(SAMPLER_PERIOD_BITS == 32, "the code below and current_period() assume it");

#define SITE(name)                                                                                 \
    ".globl " name "\n.hidden " name "\n.type " name ", @function\n" name ":\n"                    \
    "nop\nret\n.size " name ", . - " name "\n"

/* The kernel emulates the one-byte nop, so a hit there needs no single step. */
/* clang-format off */
__asm__(".pushsection " SAMPLER_SITES_SECTION ", \"ax\", @progbits\n"
        ".cfi_startproc\n"
        ".rept 32\nnop\nret\n.endr\n"
        SITE("report_alloc")
        SITE("report_free")
        ".cfi_endproc\n"
        ".popsection");
/* clang-format on */

long quiet_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
