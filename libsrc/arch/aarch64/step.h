/*
 * One step of a stack walk on arm64. It is compiled both as BPF and as ordinary C. The includer
 * defines `struct stack_reader`, and two ways to read a word of the stack, which give 0 on failure:
 * stack_word() for the walk's way up, and stack_peek() for a word that may lie elsewhere.
 * stack_has() tells such a failure from a word that is 0.
 */
#pragma once

#include "arch/aarch64/rule.h"

enum {
    SIGNAL_FRAME_X0 = 312,
    SIGNAL_FRAME_FP = SIGNAL_FRAME_X0 + 8 * 29,
    SIGNAL_FRAME_LR = SIGNAL_FRAME_X0 + 8 * 30,
    SIGNAL_FRAME_SP = SIGNAL_FRAME_X0 + 8 * 31,
    SIGNAL_FRAME_PC = SIGNAL_FRAME_X0 + 8 * 32,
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

/*
 * 0 if the rule gives none. For a frame with no rule, it is the end of the frame record, which may
 * be lower. The next frame is then found by its own record, whatever its rule counts from.
 */
static inline uint64_t frame_address(struct walk *walk, struct stack_reader *reader, uint64_t rule)
{
    uint64_t kind = rule_kind(rule);

    if (kind == RULE_SP && !walk->sp_is_bound)
        return walk->sp + rule_offset(rule);
    if (kind == RULE_OTHER)
        return 0;

    uint64_t fp = register_value(&walk->fp, reader);

    if (kind == RULE_FP)
        return fp + rule_offset(rule);
    if (fp % 8 || (kind != RULE_GO && fp - walk->sp >= MAX_GUESSED_FRAME))
        return 0;
    if (kind != RULE_SP)
        return fp + 16;
    return rule_fp_distance(rule) == 1 ? fp + 8 * rule_lr_slot(rule) + 8 : 0;
}

static inline enum walk_step walk_step(struct walk *walk, struct stack_reader *reader,
                                       uint64_t rule)
{
    uint64_t kind = rule_kind(rule), sp, pc_at;
    uint64_t by_record = kind == RULE_NONE || kind == RULE_GO;

    if (kind == RULE_ROOT)
        return STEP_ROOT;
    if (kind == RULE_BEFORE_FUNCTION)
        return walk->guessed || walk->interrupted ? STEP_STUCK : STEP_ROOT;
    if (kind == RULE_SIGNAL) {
        /* The kernel's own frame record lies above the context, at no fixed distance. */
        if (walk->sp_is_bound)
            return STEP_STUCK;
        walk->fp.saved_at = walk->sp + SIGNAL_FRAME_FP;
        walk->lr = stack_peek(reader, walk->sp + SIGNAL_FRAME_LR);
        pc_at = walk->sp + SIGNAL_FRAME_PC;
        sp = stack_peek(reader, walk->sp + SIGNAL_FRAME_SP);
    } else {
        uint64_t lr_slot = by_record ? 1 : rule_lr_slot(rule);
        uint64_t fp_distance = by_record ? 1 : rule_fp_distance(rule);

        sp = frame_address(walk, reader, rule);
        if (kind == RULE_GO && !walk->fp.value)
            return STEP_ROOT;
        /* Only an interrupted function can have its return address in lr, or have no frame. */
        if (lr_slot ? sp <= walk->sp && (kind != RULE_GO || !sp || sp == walk->sp)
                    : sp < walk->sp || !walk->interrupted)
            return STEP_STUCK;
        if (fp_distance)
            walk->fp.saved_at = sp - 8 * (lr_slot + fp_distance);
        pc_at = lr_slot ? sp - 8 * lr_slot : 0;
    }
    walk->pc = without_signature(pc_at ? stack_word(reader, pc_at) : walk->lr);
    walk->sp = sp;
    walk->sp_is_bound = by_record;
    walk->interrupted = kind == RULE_SIGNAL;
    if (walk->pc) {
        walk->guessed = kind == RULE_NONE;
        return STEP_ON;
    }
    /* Ruby and coroutine libraries give a fibre's first function a return address of 0. */
    if (walk->guessed || (kind != RULE_SP && kind != RULE_FP))
        return STEP_STUCK;
    return !pc_at || stack_has(reader, pc_at) ? STEP_ROOT : STEP_STUCK;
}
