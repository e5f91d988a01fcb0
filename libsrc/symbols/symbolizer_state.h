/* What the files that implement symbolizer.h share. */
#pragma once

#include "symbols/function_starts.h"
#include "symbols/image.h"
#include "symbols/kallsyms.h"
#include "symbols/perf_map.h"
#include "symbols/source_frames.h"
#include "symbols/symbolizer.h"

/* What is known of one address. Its text is in the symbolizer's `texts`. */
struct name {
    text_id symbol, owner;
    uint64_t symbol_address;
    uint32_t first_frame, frame_count;
};

struct symbolizer {
    struct map images; /* struct module * to struct image * */
    VEC(struct perf_map) perf_maps;
    struct function_starts starts;
    struct kallsyms kallsyms;
    struct map kernel_names; /* an address to an index into `names` */
    struct map kernel_texts; /* a hash of a return address and its text, to the same */
    struct map learnt;       /* a location of the profile that is to be named, to the same */

    VEC(struct name) names;
    frame_list frames;
    struct frame_texts texts;
    struct map demangled; /* the id of a symbol to those of its two readable forms */
};
