/* The functions, files and lines that DWARF gives for an address. */
#pragma once

#include "base/pool.h"
#include "profile/profile.h"
#include "symbols/debug_info.h"

typedef VEC(struct profile_frame) frame_list;

/* Text for frames, kept apart from any profile. Id 0 must be the empty string. */
struct frame_texts {
    struct pool pool;
    struct map functions; /* an entry's place to its name */
    struct map files;     /* a path's place to its whole form */
};

/* For a frame's `mangled`. `symbol` may be NULL. */
text_id mangled_text(const char *symbol, struct frame_texts *texts);

/*
 * Adds at least one frame, the innermost first. The last one is named `holder`, unless that is 0.
 * `info` may be NULL.
 */
void source_frames_add(struct debug_info *info, uint64_t address, text_id holder,
                       struct frame_texts *texts, frame_list *frames);
