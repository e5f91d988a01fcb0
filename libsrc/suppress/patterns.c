#include "suppress/patterns.h"

#include <fnmatch.h>

#include "base/text.h"

/*
 * As the sanitizers' TemplateMatch(), which is not quite a glob: each piece between stars takes its
 * first occurrence and never tries a later one, and a $ ends the pattern wherever it stands.
 */
static bool occurs_in(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^', after_star = false;

    if (!*text)
        return false;
    for (pattern += at_start; *pattern && *pattern != '$'; at_start = false) {
        size_t length = strcspn(pattern, "*$");
        const char *found = memmem(text, strlen(text), pattern, length);

        if (!found || (at_start && found != text))
            return false;
        text = found + length;
        after_star = pattern[length] == '*';
        pattern += length + after_star;
    }
    return !*pattern || after_star || !*text;
}

/* gcc's DWARF has no mangled name for a function that is local to its file. */
static bool goes_by_plain_name(const struct frame_names *frame)
{
    return (frame->is_inlined && frame->is_rebuilt) || strncmp(frame->symbol, "_ZL", 3) == 0 ||
           strstr(frame->symbol, "_GLOBAL__N_");
}

bool lsan_pattern_matches(const char *pattern, const struct frame_names *frame)
{
    return occurs_in(pattern, frame->signature) || occurs_in(pattern, frame->file) ||
           occurs_in(pattern, frame->module) ||
           (goes_by_plain_name(frame) && occurs_in(pattern, frame->plain));
}

/* valgrind writes ??? for a name that it does not know. */
static bool covers(const struct frame_pattern *pattern, const char *name)
{
    return fnmatch(pattern->glob, *name ? name : "???", 0) == 0;
}

static bool is_below_main(const char *symbol)
{
    return strcmp(symbol, "_start") == 0 || strcmp(symbol, "__libc_start_main") == 0 ||
           strcmp(symbol, "__libc_start_call_main") == 0;
}

static bool function_matches(const struct frame_pattern *pattern, const struct frame_names *frame)
{
    if (covers(pattern, frame->symbol))
        return true;
    /* A constructor has two symbols for one address, and valgrind may have chosen the other. */
    if (pattern->demangled && strcmp(pattern->demangled, frame->signature) == 0)
        return true;
    if (frame->is_rebuilt && pattern->demangled) {
        size_t length = strlen(frame->signature);

        /* What follows may be the mark of a clone, or an inlined function's parameters. */
        return strncmp(pattern->demangled, frame->signature, length) == 0 &&
               strchr(frame->is_inlined ? "(" : " ", pattern->demangled[length]);
    }
    if (frame->is_inlined)
        return covers(pattern, frame->plain) || strcmp(pattern->glob, "UnknownInlinedFun") == 0;
    return is_below_main(frame->symbol) && covers(pattern, "(below main)");
}

bool valgrind_pattern_matches(const struct frame_pattern *pattern, const struct frame_names *frame)
{
    switch (pattern->type) {
    case PATTERN_FUNCTION:
        return function_matches(pattern, frame);
    case PATTERN_OBJECT:
        return covers(pattern, frame->module);
    case PATTERN_SOURCE:
        return *frame->file && covers(pattern, base_name(frame->file)) &&
               (!pattern->line || pattern->line == frame->line);
    default:
        return false;
    }
}
