/*
 * One step of a stack walk on x86-64. It is compiled both as BPF and as ordinary C. The includer
 * defines `struct stack_reader`, and two ways to read a word of the stack, which give 0 on failure:
 * stack_word() for the walk's way up, and stack_peek() for a word that may lie elsewhere.
 * stack_has() tells such a failure from a word that is 0.
 */
#pragma once

#include "arch/x86_64/rule.h"

enum {
    UCONTEXT_BP = 120,
    UCONTEXT_BX = 128,
    UCONTEXT_SP = 160,
    UCONTEXT_PC = 168,
    PLT_PUSHED_AT = 11,
    MAX_GUESSED_FRAME = 1 << 20,
};

static inline uint64_t register_value(struct saved_register *reg, struct stack_reader *reader)
{
    if (reg->saved_at) {
        reg->value = stack_peek(reader, reg->saved_at);
        reg->saved_at = 0;
    }
    return reg->value;
}

/* 0 if the rule gives none. */
static inline uint64_t frame_address(struct walk *walk, struct stack_reader *reader, uint64_t rule)
{
    uint64_t kind = rule_kind(rule), base = walk->sp;

    if (kind == RULE_SP)
        return base + rule_offset(rule);
    if (kind == RULE_BEFORE_FUNCTION) /* interrupted at the previous function's `ret` */
        return base + 8;
    if (kind == RULE_OTHER)
        return 0;
    if (kind == RULE_PLT)
        return base + ((walk->pc & 15) >= PLT_PUSHED_AT ? 16 : 8);
    if (kind != RULE_AT_SP)
        base = register_value(kind == RULE_BX ? &walk->bx : &walk->bp, reader);
    if (kind == RULE_GO)
        return base % 8 == 0 ? base + 16 : 0;
    if (kind == RULE_NONE)
        return base - walk->sp < MAX_GUESSED_FRAME && base % 8 == 0 ? base + 16 : 0;
    base += rule_offset(rule);
    if (kind == RULE_BP || kind == RULE_BX)
        return base;
    return stack_peek(reader, base) + (kind == RULE_AT_SP ? 8 : 0);
}

static inline enum walk_step walk_step(struct walk *walk, struct stack_reader *reader,
                                       uint64_t rule)
{
    uint64_t kind = rule_kind(rule), sp, pc_at;

    if (kind == RULE_ROOT)
        return STEP_ROOT;
    if (kind == RULE_BEFORE_FUNCTION && !walk->interrupted)
        return walk->guessed ? STEP_STUCK : STEP_ROOT;
    if (kind == RULE_SIGNAL) {
        walk->bp.saved_at = walk->sp + UCONTEXT_BP;
        walk->bx.saved_at = walk->sp + UCONTEXT_BX;
        pc_at = walk->sp + UCONTEXT_PC;
        sp = stack_peek(reader, walk->sp + UCONTEXT_SP);
    } else {
        sp = frame_address(walk, reader, rule);
        if (kind == RULE_GO && !walk->bp.value)
            return STEP_ROOT;
        if (sp <= walk->sp && (kind != RULE_GO || !sp || sp == walk->sp))
            return STEP_STUCK;
        pc_at = sp - 8;
        if (kind == RULE_NONE || kind == RULE_GO || kind == RULE_AT_BP)
            walk->bp.saved_at = walk->bp.value;
        else if (rule_bp_slot(rule))
            walk->bp.saved_at = sp - 8 * rule_bp_slot(rule);
        if (rule_bx_slot(rule))
            walk->bx.saved_at = sp - 8 * rule_bx_slot(rule);
    }
    walk->pc = stack_word(reader, pc_at);
    walk->sp = sp;
    walk->interrupted = kind == RULE_SIGNAL;
    if (walk->pc) {
        walk->guessed = kind == RULE_NONE;
        return STEP_ON;
    }
    /* Ruby and coroutine libraries give a fibre's first function a return address of 0. */
    if (walk->guessed || (kind != RULE_SP && kind != RULE_BP))
        return STEP_STUCK;
    return stack_has(reader, pc_at) ? STEP_ROOT : STEP_STUCK;
}
