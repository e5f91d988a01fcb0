/* Code without CFI. Each at_NAME is a label that inferred_test.c asks for the rule at. */
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#define AT(name) .globl at_##name; at_##name:

    .text
FUNCTION(pushes)
    paciasp; stp x29, x30, [sp, #-64]!; stp x19, x20, [sp, #16]
AT(pushes) blr x0
    ldp x19, x20, [sp, #16]; ldp x29, x30, [sp], #64; autiasp
AT(popped) ret

FUNCTION(allocas)
    stp x29, x30, [sp, #-16]!; mov x29, sp
    cbz x1, 1f
    sub sp, sp, x1
1:
AT(allocas) blr x0
    mov sp, x29; ldp x29, x30, [sp], #16; ret

/* As gcc writes it, with a case that lies before the label that the table counts from. */
FUNCTION(switches)
    str x30, [sp, #-32]!
    b 4f
1:
AT(a_case) blr x1
    b 2f
4:  cmp w0, #1; b.hi 2f
    adrp x2, 3f; add x2, x2, :lo12:3f; ldrb w2, [x2, w0, uxtw]
    adr x3, 2f; add x2, x3, w2, sxtb #2; br x2
2:  ldr x30, [sp], #32; ret
    .section .rodata
3:  .byte (1b - 2b) / 4, 0
    .text

FUNCTION(large)
    str x30, [sp, #-16]!; mov x12, #5008; sub sp, sp, x12
AT(large) blr x0
    mov x12, #5008; add sp, sp, x12; ldr x30, [sp], #16; ret

/* Ends in a call that cannot be seen never to return, just before a function with no symbol. */
FUNCTION(gives_up)
    str x30, [sp, #-64]!
AT(gives_up) blr x0
    .p2align 4
    str x30, [sp, #-16]!
1:
AT(thread_start) blr x19
    b 1b

/* The same, but that the import's name tells. */
FUNCTION(aborts)
    str x30, [sp, #-64]!
AT(aborts) bl abort
AT(after_abort) blr x0
    brk #1

FUNCTION(unbalanced)
    str x30, [sp, #-16]!
AT(unbalanced) blr x0
    ret

FUNCTION(switches_stacks)
    stp x19, x30, [sp, #-16]!; mov x19, sp; mov sp, x1
AT(other_stack) blr x0
    mov sp, x19; ldp x19, x30, [sp], #16; ret

FUNCTION(loses_bp)
    str x30, [sp, #-16]!; mov x29, #0
AT(lost_bp) blr x0
    ldr x30, [sp], #16; ret

/* A part of some function, which nothing is seen to jump to. */
    .p2align 4
    stp x1, x2, [sp, #-16]!
AT(fragment) blr x0
    add sp, sp, #64; ret

/* A call graph that is deeper than any stack would allow us to follow by recursion. */
FUNCTION(deep)
    .rept 20000
    str x30, [sp, #-16]!; bl 1f; ldr x30, [sp], #16; ret
1:
    .endr
    str x30, [sp, #-16]!
AT(deepest) blr x0
    ldr x30, [sp], #16; ret

    .section .note.GNU-stack, "", @progbits
