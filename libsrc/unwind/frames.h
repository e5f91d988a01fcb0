/* What a walk of a stack gives, wherever it is made. BPF programs include this too. */
#pragma once

/* A frame is a return address; or with this bit, the instruction that was to run next. */
#define FRAME_INTERRUPTED (1ULL << 63)

enum stack_end {
    END_WHOLE,
    END_TOO_DEEP,
    END_STUCK,
    END_COPIED,  /* BPF lacked rules, and has sent a copy of the rest for user space to walk */
    END_LOST,    /* it has no frames */
    END_RETIRED, /* it has none any more; see account/sweep.h */
};

/* A copy comes in pieces: aligned blocks of the stack's memory. */
enum {
    PIECE_SIZE = 2048
};
