#include "symbols/demangle.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/iberty.h"

/* How a marked symbol differs from its function; of several marks, the highest counts. */
enum change {
    CHANGE_NAME,
    CHANGE_ARGUMENTS,
    CHANGE_ENTRY,
};

static const struct mark {
    const char *text;
    enum change change;
} marks[] = {
    {"cold", CHANGE_ENTRY},
    {"part", CHANGE_ENTRY},
    {"isra", CHANGE_ARGUMENTS},
    {"constprop", CHANGE_ARGUMENTS},
    {"specialized", CHANGE_ARGUMENTS},
    {"argprom", CHANGE_ARGUMENTS},
    {"argelim", CHANGE_ARGUMENTS},
    {"clone", CHANGE_ARGUMENTS},
    {"lto_priv", CHANGE_NAME},
    {"llvm", CHANGE_NAME},
    {"__uniq", CHANGE_NAME},
    {"localalias", CHANGE_NAME},
};

/* The mark that follows a dot, if any. Other dots belong to the name, as in Go's. */
static const struct mark *mark_after(const char *dot)
{
    size_t length = strcspn(dot + 1, ".");

    for (const struct mark *mark = marks; mark < marks + ARRAY_SIZE(marks); mark++)
        if (strlen(mark->text) == length && memcmp(mark->text, dot + 1, length) == 0)
            return mark;
    return NULL;
}

/* Where the marks and their numbers begin; the symbol's end if it has none. */
static const char *find_marks(const char *symbol)
{
    const char *end = symbol + strlen(symbol), *found = end;

    for (const char *dot = end; (dot = memrchr(symbol, '.', dot - symbol)) && dot != symbol;) {
        if (mark_after(dot))
            found = dot;
        else if (!isdigit((unsigned char)dot[1]))
            break;
    }
    return found;
}

char *symbol_stem(const char *symbol)
{
    return xasprintf("%.*s", (int)(find_marks(symbol) - symbol), symbol);
}

static enum change change_of(const char *symbol)
{
    enum change change = CHANGE_NAME;

    for (const char *dot = find_marks(symbol); (dot = strchr(dot, '.')); dot++) {
        const struct mark *mark = mark_after(dot);

        if (mark && mark->change > change)
            change = mark->change;
    }
    return change;
}

bool symbol_is_entry(const char *symbol)
{
    return change_of(symbol) < CHANGE_ENTRY;
}

bool symbol_keeps_arguments(const char *symbol)
{
    return change_of(symbol) < CHANGE_ARGUMENTS;
}

bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static char *demangle(const char *symbol, bool parameters)
{
    char text[IBERTY_TEXT_SIZE];

    return xstrdup(symbol_is_mangled(symbol) && iberty_demangle(symbol, parameters, text) ? text
                                                                                          : symbol);
}

char *demangle_symbol(const char *symbol)
{
    return demangle(symbol, true);
}

char *demangle_function(const char *symbol)
{
    AUTO_FREE char *stem = symbol_stem(symbol);

    return demangle(stem, false);
}
