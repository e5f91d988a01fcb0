/* Call chains that are hard to follow. Built with -DPLUGIN=NAME, it is a library. */
#undef _FORTIFY_SOURCE /* which forbids a jump to another stack */
#include <alloca.h>
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

#ifdef PLUGIN

FRAME void PLUGIN(void)
{
    char frame[BYTES];

    USE(frame);
    for (int i = 0; i < CALLS; i++)
        USE(malloc(BYTES));
}

FRAME __attribute__((constructor)) static void plugin_init(void)
{
    PLUGIN();
}

#else

FRAME void leaf(size_t size)
{
    USE(malloc(size));
}

FRAME int compare(const void *a, const void *b)
{
    leaf(2003);
    return *(const int *)a - *(const int *)b;
}

FRAME void variable_frame(size_t size)
{
    USE(alloca(size));
    leaf(2017);
}

/* With both, gcc realigns the stack and finds the caller's through a saved pointer. */
FRAME void aligned_frame(size_t size)
{
    _Alignas(64) char line[64];

    USE(line);
    USE(alloca(size));
    variable_frame(5000);
}

FRAME void large_frame(void)
{
    char large[200000];

    USE(large);
    aligned_frame(33);
}

FRAME void handler(int number)
{
    leaf(2027);
    USE(number);
}

FRAME void on_other_stack(void)
{
    static char other[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof(other)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

FRAME void fibre(void)
{
    leaf(2029);
}

FRAME void run_fibre(void)
{
    static char stack[1 << 16];
    static ucontext_t back, context;

    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    context.uc_link = &back;
    makecontext(&context, fibre, 0);
    swapcontext(&back, &context);
}

static jmp_buf before_coroutine;

FRAME void coroutine(void)
{
    leaf(2053);
    _longjmp(before_coroutine, 1);
}

/* As Ruby's fibres begin: on a stack that holds nothing but a return address of 0. */
FRAME void run_coroutine(void)
{
    static _Alignas(16) long stack[1 << 13];

    if (_setjmp(before_coroutine))
        return;
#ifdef __aarch64__
    __asm__ volatile("mov sp, %0; mov x30, #0; br %1"
                     :
                     : "r"(stack + 8000), "r"(coroutine)
                     : "x30");
#else
    __asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" : : "r"(stack + 8000), "r"(coroutine));
#endif
}

FRAME void use_plugin(const char *variable)
{
    dlclose(dlopen(getenv(variable), RTLD_NOW));
}

FRAME void run_jit(void)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #48; ret */
    static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0};
#else
    /* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    /* On arm64 a frame record does not tell its frame's size, so the caller needs one too. */
    USE(__builtin_frame_address(0));
    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, (char *)page + sizeof(code));
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

    FILE *names = fopen(path, "w");

    fprintf(names, "%lx %zx jitted\n", (unsigned long)page, sizeof(code));
    fclose(names);
    ((void (*)(size_t, void (*)(size_t)))page)(2039, leaf);
}

FRAME void all(void)
{
    int pair[] = {2, 1};

    qsort(pair, 2, sizeof(*pair), compare);
    large_frame();
    on_other_stack();
    run_fibre();
    run_coroutine();
    run_jit();
    for (int i = 0; i < 3; i++) {
        use_plugin("ALPHA");
        use_plugin("BETA");
    }
}

/* Each copy of this stack is large, and differs from the last only at its inner end. */
FRAME void load_from_afar(void)
{
    char large[60000];

    USE(memset(large, 1, sizeof(large)));
    USE(dlopen(getenv("ALPHA"), RTLD_NOW));
}

SCENARIOS(SCENARIO(all), SCENARIO(load_from_afar))

#endif
