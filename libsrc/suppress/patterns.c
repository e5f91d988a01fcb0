#include "suppress/patterns.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/location.h"
#include "symbols/demangle.h"

/* The "::" that ends the first scope of a name, not one within brackets; NULL if there is none. */
static const char *end_of_scope(const char *name)
{
    for (int depth = 0; *name; name++) {
        depth += (strchr("<({", *name) != NULL) - (strchr(">)}", *name) != NULL);
        if (depth == 0 && strncmp(name, "::", 2) == 0)
            return name;
    }
    return NULL;
}

static const char *without_scopes(const char *name)
{
    for (const char *end; (end = end_of_scope(name));)
        name = end + 2;
    return name;
}

/* "Cache::fill" gives "_ZN5Cache4fillE", which is enough for a pattern like _ZN5Cache*. */
static char *rebuild_symbol(const char *function)
{
    bool is_nested = end_of_scope(function);
    char *symbol = NULL;
    size_t size;
    FILE *out = open_memstream(&symbol, &size);

    if (!out)
        return xstrdup("");
    fputs(is_nested ? "_ZN" : "_Z", out);
    for (const char *part = function; part;) {
        const char *end = end_of_scope(part);
        int length = strcspn(part, ":<");

        fprintf(out, "%d%.*s", length, length, part);
        part = end ? end + 2 : NULL;
    }
    fputs(is_nested ? "E" : "", out);
    fclose(out);
    return symbol;
}

struct frame_names frame_names_of_symbol(const char *symbol)
{
    AUTO_FREE char *stem = symbol_stem(symbol);

    return (struct frame_names){.symbol = xstrdup(symbol),
                                .signature = demangle_symbol(stem),
                                .plain = "",
                                .module = "",
                                .file = ""};
}

/* `shown` is a symbol as locations have it: "f(int) [clone .cold]" or "f.cold". */
static struct frame_names from_demangled(const char *shown, const char *function)
{
    const char *clone = strstr(shown, " [clone ");

    if (!strchr(shown, '(') && !end_of_scope(shown))
        return frame_names_of_symbol(shown);
    return (struct frame_names){.symbol = rebuild_symbol(function),
                                .signature = clone ? xasprintf("%.*s", (int)(clone - shown), shown)
                                                   : xstrdup(shown),
                                .is_rebuilt = true};
}

struct frame_names frame_names_of(const struct profile *profile,
                                  const struct profile_location *location, uint32_t index)
{
    struct profile_frame frame = location_frame(profile, location, index);
    const char *function = profile_text(profile, frame.function);
    bool is_inlined = index + 1 < location_frame_count(location);
    const char *shown =
        is_inlined || !location->symbol ? function : profile_text(profile, location->symbol);
    struct frame_names names = frame.mangled
                                   ? frame_names_of_symbol(profile_text(profile, frame.mangled))
                                   : from_demangled(shown, function);

    names.plain = without_scopes(function);
    names.module = profile_text(profile, profile->modules.items[location->module].path);
    names.file = profile_text(profile, frame.file);
    names.line = frame.line;
    names.is_inlined = is_inlined;
    return names;
}

void frame_names_deinit(struct frame_names *names)
{
    free(names->symbol);
    free(names->signature);
}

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
