/* Code without CFI. Each at_NAME is a label that inferred_test.c asks for the rule at. */
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#define AT(name) .globl at_##name; at_##name:

    .text
FUNCTION(pushes)
    push %rbp; push %rbx; sub $40, %rsp
AT(pushes) call *%rdi
    add $40, %rsp; pop %rbx; pop %rbp
AT(popped) ret

FUNCTION(allocas)
    push %rbp; mov %rsp, %rbp
    test %rsi, %rsi; jz 1f
    sub %rsi, %rsp
1:
AT(allocas) call *%rdi
    leave; ret

FUNCTION(switches)
    sub $24, %rsp
    cmp $1, %edi; ja 2f
    lea 3f(%rip), %rdx; movslq (%rdx, %rdi, 4), %rax; add %rdx, %rax; jmp *%rax
1:
AT(a_case) call *%rsi
2:  add $24, %rsp; ret
    .section .rodata
3:  .long 1b - 3b, 2b - 3b
    .text

/* Ends in a call that cannot be seen never to return, just before a function with no symbol. */
FUNCTION(gives_up)
    sub $56, %rsp
AT(gives_up) call *%rdi
    .p2align 4
    push %rbx
1:
AT(thread_start) call *%rbx
    jmp 1b

/* The same, but that the import's name tells. */
FUNCTION(aborts)
    sub $56, %rsp
AT(aborts) call abort@PLT
AT(after_abort) call *%rdi
    ud2

FUNCTION(unbalanced)
    push %rbx
AT(unbalanced) call *%rdi
    ret

FUNCTION(switches_stacks)
    push %r12; mov %rsp, %r12; mov %rsi, %rsp
AT(other_stack) call *%rdi
    mov %r12, %rsp; pop %r12; ret

FUNCTION(loses_bp)
    push %rax; xor %ebp, %ebp
AT(lost_bp) call *%rdi
    pop %rax; ret

/* A part of some function, which nothing is seen to jump to. */
    .p2align 4
    push %rsi; push %rdx
AT(fragment) call *%rdi
    add $56, %rsp; ret

/* A call graph that is deeper than any stack would allow us to follow by recursion. */
FUNCTION(deep)
    .rept 20000
    push %rax; call 1f; pop %rax; ret
1:
    .endr
    push %rax
AT(deepest) call *%rdi
    pop %rax; ret

    .section .note.GNU-stack, "", @progbits
