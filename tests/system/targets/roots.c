/* Allocates under each kind of root, and under frames that only look like one. */
#include <pthread.h>
#include <ucontext.h>

#include "scenario.h"

FRAME void leaf(size_t size)
{
    USE(malloc(size));
}

FRAME void middle(size_t size)
{
    char frame[80];

    USE(frame);
    leaf(size);
}

FRAME void chain(void)
{
    middle(3001);
}

FRAME void *in_thread(void *unused)
{
    middle(3011);
    return unused;
}

FRAME void everywhere(void)
{
    pthread_t thread;

    chain();
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

#ifdef __GLIBC__
FRAME void fibre(void)
{
    middle(3023);
}

FRAME __attribute__((constructor)) static void run_fibre(void)
{
    static char stack[1 << 16];
    static ucontext_t back, context;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    context.uc_link = &back;
    makecontext(&context, fibre, 0);
    swapcontext(&back, &context);
}
#endif

/* Calls leaf() with the given frame pointer. It has no CFI, and hides its caller from a decoder. */
void without_rules(size_t size, const void *frame_pointer);
__asm__(".text\n.type without_rules, @function\nwithout_rules:\n"
#ifdef __aarch64__
        "stp x29, x30, [sp, #-32]!; str x19, [sp, #16]; mov x19, sp; mov x29, x1\n"
        "and x9, x19, #-64; mov sp, x9; bl leaf\n"
        "mov sp, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret\n"
#else
        "push %rbp; push %r12; mov %rsp, %r12; or $1, %rsp; and $-64, %rsp; mov %rsi, %rbp\n"
        "call leaf\n"
        "mov %r12, %rsp; pop %r12; pop %rbp; ret\n"
#endif
        ".size without_rules, . - without_rules");

FRAME void false_roots(void)
{
    const void *function_pointer[] = {NULL, chain};

    without_rules(3037, NULL);
    without_rules(3041, function_pointer);
}

SCENARIOS(SCENARIO(chain), SCENARIO(everywhere), SCENARIO(false_roots))
