#include "arch/idioms.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/memory.h"

#define PUSH_X16_AND_LR 0xa9bf7bf0 /* as the PLT's first entry does, to call the loader */

/* A return address is looked up by the byte before it, so `from` is odd if the code is returned to.
 */
static const struct pattern {
    uint32_t words[3];
    size_t count;
    int from, to; /* what the rule holds for, in bytes from the first word */
    enum rule_kind kind;
} patterns[] = {
    /* A new thread in musl's __clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #SYS_exit */
    {{0xa8c103e1, 0xd63f0020, 0xd2800ba8}, 3, 0, 8, RULE_ROOT},
    /* Where a fibre of Boost.Context returns to: str x1, [x0, #0x98]; ret; then mov x0, #0 */
    {{0xf9004c01, 0xd65f03c0, 0xd2800000}, 3, 7, 8, RULE_ROOT},
    /* Where a signal handler returns to, in the vDSO or musl: mov x8, #SYS_rt_sigreturn; svc #0 */
    {{0xd2801168, 0xd4000001}, 2, -1, 8, RULE_SIGNAL},
};

static uint32_t word_at(const uint8_t *code)
{
    uint32_t word;

    memcpy(&word, code, sizeof(word));
    return word;
}

/* The length of the PLT entry that begins here with adrp x16, or 0. */
static size_t plt_entry_size(const uint8_t *code, size_t size)
{
    struct instruction stub;

    return size >= 4 && (word_at(code) & 0x9f00001f) == 0x90000010 &&
                   decoder_decode(NULL, code, size, 0, &stub) && stub.operation == OP_JUMP
               ? stub.next
               : 0;
}

/* Linkers give a PLT no CFI. Its entries have no frame, and may have a landing pad and filler. */
static size_t find_plt(const uint8_t *code, size_t size, size_t first, uint64_t address,
                       struct idiom *found)
{
    size_t end = first, count = 0;

    for (size_t at = first; at + 4 <= size && at <= end + 8; at += 4) {
        size_t length = plt_entry_size(code + at, size - at);

        if (length && at >= 4 && word_at(code + at - 4) == PUSH_X16_AND_LR)
            break;
        if (length) {
            end = at + length;
            at = end - 4;
            count++;
        } else if (!bytes_are_padding(code + at, 4) && word_at(code + at) != 0xd503245f) {
            break;
        }
    }
    *found = (struct idiom){address + first, address + end, RULE_SP};
    return count > 1 ? end - first : 0;
}

size_t idioms_find(const uint8_t *code, size_t size, uint64_t address, struct idiom *found,
                   size_t room)
{
    size_t count = 0;

    for (size_t at = -address % 4; at + 4 <= size && count < room; at += 4) {
        size_t plt =
            word_at(code + at) % 32 == 16 ? find_plt(code, size, at, address, found + count) : 0;

        if (plt) {
            count++;
            at += plt - 4;
            continue;
        }
        for (const struct pattern *it = patterns; it < patterns + ARRAY_SIZE(patterns); it++)
            if (word_at(code + at) == it->words[0] && size - at >= 4 * it->count &&
                !memcmp(code + at, it->words, 4 * it->count))
                found[count++] =
                    (struct idiom){address + at + it->from, address + at + it->to, it->kind};
    }
    return count;
}

uint64_t idiom_pushed_bytes(const uint8_t *code, size_t size)
{
    (void)code, (void)size;
    return 0; /* arm64 has no push */
}
