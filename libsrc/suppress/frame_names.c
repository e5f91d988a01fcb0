#include "suppress/frame_names.h"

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
