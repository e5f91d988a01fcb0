/* Functions whose right probes are known. NAME_probe and NAME_exitN mark them. Never run. */
.macro function name
    .p2align 4, 0xcc
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
.endm
.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
.macro mark name
    .globl \name
    .hidden \name
\name:
.endm

.text
function slides
    endbr64
    mov (%rsi), %rax
    test %rdi, %rdi
mark slides_probe
    je 1f
1:  ret
end slides

function moves_argument
    mov %rdi, %rdx
    xor %edi, %edi
mark moves_argument_probe
    push %rbx
    pop %rbx
    ret
end moves_argument

function loses_argument
    mov %edi, %edx
    add $8, %rdi
    push %rbx
    pop %rbx
    ret
end loses_argument

function moves_stack
    sub $8, %rsp
    push %rbx
    add $16, %rsp
    ret
end moves_stack

function stores
    mov %rsi, (%rdi)
    jmp 1f
1:  ret
end stores

function changes_frame_pointer
    mov %rsp, %rbp
    jmp 1f
1:  ret
end changes_frame_pointer

function loops
    xor %eax, %eax
1:  cmp (%rsi), %eax
    jne 1b
    ret
end loops

function loops_from_afar
    test %rdi, %rdi
.Lagain:
    jne afar
    ret
end loops_from_afar

function afar
    jmp .Lagain
end afar

function enters_kernel
    mov $11, %eax
    syscall
    jmp 1f
1:  ret
end enters_kernel

function holds_data
    jmp 1f
    .byte 0xc3, 0x90, 0xc3
1:  mov $0xc3c3c3c3, %eax
mark holds_data_exit1
    ret
end holds_data

function never_returns
    test %rdi, %rdi
    je 1f
mark never_returns_exit1
    ret
1:  call abort@PLT
end never_returns
    .byte 0xc3

function chains
    test %rdi, %rdi
    jne chained
mark chains_exit1
    ret
end chains

function chained
    jmp exported@PLT
end chained

.globl exported
.type exported, @function
exported:
    .cfi_startproc
mark chains_exit2
    ret
end exported

function switches
    lea .Ltable(%rip), %rdx
    cmp $1, %edi
    ja 1f
    movslq (%rdx,%rdi,4), %rax
    add %rdx, %rax
    jmp *%rax
.Lcase:
mark switches_exit1
    ret
1:
mark switches_exit2
    ret
end switches

function cold_case
    nop
.Lcold:
mark switches_exit3
    ret
end cold_case

.section .rodata
.Ltable:
    .long .Lcase - .Ltable, .Lcold - .Ltable, slides - .Ltable
.text

function zeroes
    push %rbx
    pop %rbx
mark zeroes_exit1
    jmp memset@PLT
end zeroes

function ends_in_malloc
    jmp malloc@PLT
end ends_in_malloc

function ends_in_new
    jmp _Znwm@PLT
end ends_in_new

function ends_anywhere
    jmp *%rsi
end ends_anywhere

function overlaps
    je 1f + 1
1:  mov $0xc3c3c3c3, %eax
mark overlaps_exit1
    ret
end overlaps

function undecodable
    .byte 0x06
    ret
end undecodable

function has_false_symbol
    mov $0xc3c3c3c3, %eax
    ret
end has_false_symbol
.type false_symbol, @function
.set false_symbol, has_false_symbol + 1
.size false_symbol, 1

.data
.type in_data, @function
in_data:
    ret
.size in_data, 1

.section .note.GNU-stack, "", @progbits
