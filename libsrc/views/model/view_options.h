/* What a user can ask of a view. All zeros is the default of everything. */
#pragma once

#include "base/error.h"
#include "profile/metric.h"

enum report_view {
    REPORT_TREE,
    REPORT_CALLERS,
    REPORT_FLAT,
    REPORT_STACKS,
    REPORT_HOLDERS,
    REPORT_OVERVIEW,
    REPORT_VIEW_COUNT
};

enum table_type {
    TABLE_CALLER,
    TABLE_ALLOC,
    TABLE_SIZE,
    TABLE_TYPE,
    TABLE_LIFETIME,
    TABLE_THREAD,
    TABLE_PROCESS,
    TABLE_RESIDENT,
    TABLE_HOLDER,
    TABLE_TYPE_COUNT
};

enum table_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
    TABLE_FORMAT_COUNT
};

enum frame_choice {
    FRAMES_ALL,
    FRAMES_PYTHON,
    FRAMES_NATIVE,
    FRAME_CHOICE_COUNT
};

extern const char *const frame_choice_names[FRAME_CHOICE_COUNT];
extern const char *const report_view_names[REPORT_VIEW_COUNT];
extern const char *const table_type_names[TABLE_TYPE_COUNT];
extern const char *const table_format_names[TABLE_FORMAT_COUNT];

/* The values of an option that may repeat. The caller owns the array and the text. */
struct text_list {
    const char *const *items;
    size_t count;
};

struct view_options {
    /* Which memory. */
    enum metric metric;
    bool has_metric; /* else the HTML page may open on the peak in place of live */
    bool has_kind;   /* else heap or slab, whichever was traced */
    enum memory_kind kind;
    uint64_t older_ns; /* needs the profile's blocks, and a live metric */
    bool has_when;     /* needs its history, and a live metric too */
    uint64_t when_ns;
    struct text_list focus;     /* keep the stacks where a function matches one of these */
    struct text_list ignore;    /* leave those out; both are extended regular expressions */
    struct text_list suppress;  /* paths of files in LeakSanitizer's syntax */
    struct text_list processes; /* --process: keep those with one of these pids or names */

    /* What a stack is made of. */
    struct text_list from; /* keep the stacks that match, from their outermost match on */
    struct text_list skip; /* leave out the frames that match */
    bool own;              /* leave out the frames that are not the program's own */
    enum frame_choice frames;
    bool lines, sizes, types;
    bool by_process; /* a root for each process */
    uint32_t depth;  /* levels shown; 0 for all */

    /* report */
    enum report_view view;
    bool has_min_percent;
    double min_percent;

    /* table */
    enum table_format format;
    const char *sort; /* "KEY,KEY" or NULL */
    int64_t line; /* rows shown; -1 for all; 0 for a screenful of text, but all of csv or json */
    bool raw_ip;

    /* Text for people. */
    bool full_names; /* never shorten a name */
    bool colour;
    unsigned width; /* 0 for 80 */
};

/* Finds the mistakes that need no profile and no file: a bad expression, --older with peak. */
int view_options_check(const struct view_options *options, struct error *err);
