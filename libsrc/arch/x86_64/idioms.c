#include "arch/idioms.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define BYTES(text) text, sizeof(text) - 1
#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum {
    CALL_SIZE = 5,
    MAX_GO_START_SIZE = 1024,
    CALL = 0xe8,
    RET = 0xc3,
    HLT = 0xf4,
    REX_B = 0x41,
    PUSH = 0x50, /* plus the register's number */
};

/* A return address is looked up by the byte before it, so `from` is -1 if the code is returned to.
 */
static const struct pattern {
    const char *bytes;
    size_t size;
    bool then_halts; /* the bytes end in a call's opcode, and a hlt follows that call */
    int from, to;    /* what the rule holds for, counted from the first byte */
    enum rule_kind kind;
} patterns[] = {
    /* A new thread in musl's __clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
    {BYTES("\x31\xed\x5f\x41\xff\xd1"), false, 0, 6, RULE_ROOT},
    /* Free Pascal's start of a program: xor %rbp,%rbp; call; hlt */
    {BYTES("\x48\x31\xed\xe8"), true, 0, 8, RULE_ROOT},
    /* Where a fibre of Boost.Context, or a copy of it, returns to: xor %rdi,%rdi; call _exit; hlt
     */
    {BYTES("\x48\x31\xff\xe8"), true, -1, 0, RULE_ROOT},
    {BYTES(ENDBR64 "\x48\x31\xff\xe8"), true, -1, 0, RULE_ROOT},
    /* The same with a shadow stack: call 1f; jmp *%rbp; 1: jmp *%rbx */
    {BYTES("\xff\xe5\xff\xe3" ENDBR64), false, -1, 0, RULE_ROOT},
    /* Where a signal handler returns to in musl: mov $SYS_rt_sigreturn,%rax; syscall */
    {BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), false, -1, 9, RULE_SIGNAL},
};

static bool halts_after(const uint8_t *operand, const uint8_t *end)
{
    return end - operand >= CALL_SIZE && operand[CALL_SIZE - 1] == HLT;
}

/*
 * Go's rt0_go starts the program, and its mstart each thread. Neither clears the frame pointer. The
 * first is known by its first instructions, and ends in: call mstart; call abort; ret.
 */
static size_t find_go_roots(const uint8_t *code, size_t size, uint64_t address,
                            struct idiom found[2])
{
    /* mov %rdi,%rax; mov %rsi,%rbx; sub $0x28,%rsp; and $-16,%rsp */
    const uint8_t *first =
        memmem(code, size, BYTES("\x48\x89\xf8\x48\x89\xf3\x48\x83\xec\x28\x48\x83\xe4\xf0"));
    size_t start = first ? (size_t)(first - code) : size;
    int32_t distance;

    for (size_t at = start + CALL_SIZE; at + CALL_SIZE < MIN(size, start + MAX_GO_START_SIZE);
         at++) {
        if (code[at - CALL_SIZE] != CALL || code[at] != CALL || code[at + CALL_SIZE] != RET)
            continue;
        memcpy(&distance, code + at - sizeof(distance), sizeof(distance));
        uint64_t mstart = address + at + distance;

        found[0] = (struct idiom){address + start, address + at, RULE_ROOT};
        found[1] = (struct idiom){mstart, mstart + CALL_SIZE, RULE_ROOT};
        return 2;
    }
    return 0;
}

size_t idioms_find(const uint8_t *code, size_t size, uint64_t address, struct idiom *found,
                   size_t room)
{
    const uint8_t *end = code + size;
    size_t count = room >= 2 ? find_go_roots(code, size, address, found) : 0;

    for (const struct pattern *pattern = patterns; pattern < patterns + ARRAY_SIZE(patterns);
         pattern++) {
        for (const uint8_t *at = code;
             count < room && (at = memmem(at, end - at, pattern->bytes, pattern->size)); at++) {
            uint64_t place = address + (at - code);

            if (!pattern->then_halts || halts_after(at + pattern->size, end))
                found[count++] =
                    (struct idiom){place + pattern->from, place + pattern->to, pattern->kind};
        }
    }
    return count;
}

uint64_t idiom_pushed_bytes(const uint8_t *code, size_t size)
{
    uint64_t pushed = 0;

    for (size_t i = 0; i < size && (code[i] == REX_B || (code[i] & ~7) == PUSH); i++) {
        if (code[i] == REX_B && (++i == size || (code[i] & ~7) != PUSH))
            break;
        pushed += 8;
    }
    return pushed;
}
