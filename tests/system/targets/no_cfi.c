/* Allocates through libc's own functions, and in the callbacks that they make. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "scenario.h"

static char text[5003];

FRAME void copy(size_t size)
{
    memset(text, 'x', sizeof(text) - 1);
    USE(strdup(text + sizeof(text) - size));
}

FRAME int compare(const void *a, const void *b)
{
    static int calls;

    if (!calls++)
        copy(1013);
    return *(const int *)a - *(const int *)b;
}

FRAME void handler(int signal)
{
    (void)signal;
    copy(1019);
}

FRAME void *in_thread(void *unused)
{
    char *printed;

    USE(asprintf(&printed, "%1020d", 1));
    return unused;
}

FRAME void through_libc(void)
{
    int numbers[] = {3, 1, 2};
    pthread_t thread;

    copy(1009);
    qsort(numbers, 3, sizeof(int), compare);
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

#ifdef __x86_64__
/* As in V8: the first moves its return address below a new argument, which the second pops. */
__asm__(".text\n"
        ".globl adaptor; .type adaptor, @function\n"
        "adaptor: push %rdi; push 8(%rsp); movq $0, 16(%rsp); jmp takes_two\n"
        ".size adaptor, . - adaptor\n"
        ".type takes_two, @function\n"
        "takes_two: push %rbp; mov %rsp, %rbp; call copy; leave\n"
        "pop %rcx; mov $16, %edx; add %rdx, %rsp; push %rcx; ret\n"
        ".size takes_two, . - takes_two\n");
#else
#define adaptor copy
#endif

void adaptor(size_t size);

FRAME void moved_return_address(void)
{
    adaptor(1031);
}

SCENARIOS(SCENARIO(through_libc), SCENARIO(moved_return_address))
