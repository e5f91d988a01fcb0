/* Functions whose right probes are known. NAME_probe and NAME_exitN mark them. Never run. */
.macro function name
    .p2align 4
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
.arch armv8.3-a
function slides
    hint #34 /* bti c */
    ldr x9, [x1]
    cmp x0, #7
mark slides_probe
    b.eq 1f
1:  ret
end slides

function moves_argument
    mov x2, x0
    mov w0, #0
mark moves_argument_probe
    cbz x2, 1f
1:  ret
end moves_argument

function loses_argument
    mov w2, w0
    add x0, x0, #8
    b 1f
1:  ret
end loses_argument

function moves_stack
    sub sp, sp, #16
    b 1f
1:  add sp, sp, #16
    ret
end moves_stack

function stores
    str x1, [x0]
    b 1f
1:  ret
end stores

function changes_frame_pointer
    mov x29, sp
    b 1f
1:  ret
end changes_frame_pointer

/* A return probe after it would put an unsigned address in lr, and autiasp would fault. */
function signs
    paciasp
    b 1f
1:  autiasp
    ret
end signs

function changes_link_register
    mov x30, x1
    b 1f
1:  ret
end changes_link_register

function loops
    mov w9, #0
1:  cmp w1, w9
    b.ne 1b
    ret
end loops

function loops_from_afar
    cmp x0, #0
.Lagain:
    b.ne afar
    ret
end loops_from_afar

function afar
    b .Lagain
end afar

function enters_kernel
    mov x8, #215
    svc #0
    b 1f
1:  ret
end enters_kernel

function holds_data
    b 1f
    .word 0xd65f03c0
1:
mark holds_data_exit1
    ret
end holds_data

function never_returns
    cbz x0, 1f
mark never_returns_exit1
    ret
1:  bl abort
end never_returns
    ret

function chains
    cbnz x0, chained
mark chains_exit1
    ret
end chains

function chained
    b exported
end chained

.globl exported
.type exported, @function
exported:
    .cfi_startproc
mark chains_exit2
    ret
end exported

/* As clang writes it. */
function switches
    adrp x9, .Ltable
    cmp w0, #1
    b.hi 1f
    add x9, x9, :lo12:.Ltable
    adr x10, .Lcase
    ldrh w11, [x9, x0, lsl #1]
    add x10, x10, x11, lsl #2
    br x10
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
    .hword 0, (.Lcold - .Lcase) / 4, (zeroes - .Lcase) / 4
.text

function zeroes
    str x19, [sp, #-16]!
    ldr x19, [sp], #16
mark zeroes_exit1
    b memset
end zeroes

function ends_in_malloc
    b malloc
end ends_in_malloc

function ends_in_new
    b _Znwm
end ends_in_new

function ends_anywhere
    br x1
end ends_anywhere

/* The kernel refuses a probe on retaa. */
function authenticates
    paciasp
    retaa
end authenticates

function undecodable
    .word 0x02000000
    ret
end undecodable

function has_false_symbol
    mov w0, #0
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
