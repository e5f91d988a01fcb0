/*
 * As with native frames, a walk ends where it meets the thread's last stack, if the words that led
 * on from there still stand. They are read from the inside out, so each one's address is in a live
 * object if those before it were unchanged.
 */
#pragma once

#include "preload/library/python/python_memory.h"
#include "preload/library/stacks/stack.h"
#include "python/frame_walk.h"

enum {
    SOUGHT_FRAMES = 16 /* this many innermost frames of each stack are tried against the other's */
};

/*
 * The way to the innermost frame is a chain of loads, each of which waits for the one before. To
 * compare them with the last walk's is quicker. True, with the walk begun, if they are the same.
 */
INLINE bool follow_last_lead(const struct python_lead *lead, struct python_walk *walk, uint64_t key,
                             uint64_t unmappings)
{
    if (!lead->count || lead->checks[0].address != key || lead->thread != thread_pointer() ||
        lead->unmappings != unmappings)
        return false;
    for (const struct stack_check *check = lead->checks; check < lead->checks + lead->count;
         check++)
        if (word_in_stack(check->address) != check->value)
            return false;
    walk->frame = lead->frame;
    walk->cframe = lead->cframe;
    walk->outer_cframe = lead->outer_cframe;
    walk->outer_frame = lead->outer_frame;
    return true;
}

/* What one step of a walk has rested on. */
struct python_step {
    uint64_t frame, cframe, outer_cframe, outer_frame; /* as the walk had them before it */
    uint64_t code, instruction;                        /* the frame's words */
    struct stack_check identity; /* tells that code from a later one there; address 0 if none can */
    struct python_frame found;
};

INLINE void step_begin(struct python_step *step, const struct python_walk *walk)
{
    step->frame = walk->frame;
    step->cframe = walk->cframe;
    step->outer_cframe = walk->outer_cframe;
    step->outer_frame = walk->outer_frame;
}

INLINE void step_end(struct python_step *step, const struct python_walk *walk,
                     struct python_reader *reader, const struct python_layout *layout)
{
    step->code = word_in_stack(step->frame + layout->frame_code);
    step->instruction = word_in_stack(step->frame + layout->frame_instruction);

    uint64_t address = step->frame + layout->frame_code; /* a frame on the C stack has no code */

    if ((step->code & ~7ULL) == walk->code_address)
        address = !walk->is_recalled     ? 0
                  : layout->code_version ? walk->code_address + layout->code_version
                                         : (uintptr_t)&recalled_at(reader, walk->code_address)->id;
    step->identity.address = address;
    step->identity.value = address && !layout->code_version ? walk->code.id
                           : address                        ? word_in_stack(address)
                                                            : 0;
}

INLINE bool step_stands(const struct python_step *step, uint64_t previous,
                        const struct python_layout *layout)
{
    return word_in_stack(step->frame + layout->frame_instruction) == step->instruction &&
           word_in_stack(step->frame + layout->frame_code) == step->code &&
           word_in_stack(step->frame + layout->frame_previous) == previous &&
           word_in_stack(step->identity.address) == step->identity.value;
}

INLINE bool cframe_stands(const struct python_step *step, const struct python_layout *layout)
{
    return word_in_stack(step->cframe + layout->cframe_previous) == step->outer_cframe &&
           step->outer_cframe &&
           word_in_stack(step->outer_cframe + layout->cframe_frame) == step->outer_frame;
}

/*
 * `steps` are the last stack's, outermost first. Gives how many of them are the rest of this walk,
 * or 0. `usable` is how many may be, and falls when one is found to have changed.
 */
INLINE uint32_t meet_last_frames(const struct python_step *steps, uint32_t *usable,
                                 const struct python_walk *walk, const struct python_layout *layout)
{
    uint32_t count = *usable, least = count > SOUGHT_FRAMES ? count - SOUGHT_FRAMES : 0;

    while (count > least && steps[count - 1].frame != walk->frame)
        count--;

    if (count == least)
        return 0;

    const struct python_step *step = &steps[count - 1];

    if (step->cframe != walk->cframe || step->outer_cframe != walk->outer_cframe ||
        step->outer_frame != walk->outer_frame)
        return 0;
    for (; step > steps; step--) {
        if (!step_stands(step, step[-1].frame, layout) ||
            (step[-1].cframe != step->cframe && !cframe_stands(step - 1, layout)))
            break;
    }
    if (step == steps && step_stands(step, 0, layout))
        return count;
    *usable = step - steps;
    return 0;
}
