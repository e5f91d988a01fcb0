#include "symbols/demangle.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/dlang.h"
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

static bool is_cxx_or_rust(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool is_d(const char *symbol)
{
    return strncmp(symbol, "_D", 2) == 0 &&
           (isdigit((unsigned char)symbol[2]) || strcmp(symbol, "_Dmain") == 0);
}

#define FORTRAN_MARK "_MOD_"

/* gfortran writes __module_MOD_procedure, with both names in lower case. NULL for other symbols. */
static const char *find_fortran_mark(const char *symbol)
{
    const char *mark = strpbrk(symbol, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    return strncmp(symbol, "__", 2) == 0 && islower((unsigned char)symbol[2]) && mark &&
                   strncmp(mark - 1, FORTRAN_MARK, strlen(FORTRAN_MARK)) == 0
               ? mark - 1
               : NULL;
}

bool symbol_is_mangled(const char *symbol)
{
    return is_cxx_or_rust(symbol) || is_d(symbol) || find_fortran_mark(symbol);
}

static char *demangle(const char *symbol, bool parameters)
{
    char text[IBERTY_TEXT_SIZE];

    return xstrdup(is_cxx_or_rust(symbol) && iberty_demangle(symbol, parameters, text) ? text
                                                                                       : symbol);
}

/* "shop.stock!(long).stock(int) const" ends in parameters, and "shop.stock!(long)" does not. */
static char *without_d_parameters(char *name)
{
    char *at = strrchr(name, ')');

    if (!at || strchr(at, '.'))
        return name;
    for (int depth = 1; depth && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    if (at > name && at[-1] != '!')
        *at = '\0';
    return name;
}

/* A nested function of C or Fortran gets a number: inner.0. Go's names have more dots. */
static char *without_nesting_number(char *name)
{
    char *dot = strchr(name, '.');

    if (dot && dot > name && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    return name;
}

/* NULL unless the symbol is D's or Fortran's. It must have no marks. */
static char *demangle_d_or_fortran(const char *stem, bool parameters)
{
    const char *mark = find_fortran_mark(stem);
    char *name = is_d(stem) ? dlang_demangle_within_limits(stem) : NULL;

    if (mark)
        return xasprintf("%.*s::%s", (int)(mark - stem - 2), stem + 2, mark + strlen(FORTRAN_MARK));
    return name && !parameters ? without_d_parameters(name) : name;
}

char *demangle_any_symbol(const char *symbol)
{
    AUTO_FREE char *stem = symbol_stem(symbol), *name = demangle_d_or_fortran(stem, true);
    const char *suffix = symbol + strlen(stem);

    if (!name)
        return demangle(symbol, true);
    return *suffix ? xasprintf("%s [clone %s]", name, suffix) : TAKE(name);
}

char *demangle_symbol(const char *symbol)
{
    return demangle(symbol, true);
}

char *demangle_function(const char *symbol)
{
    AUTO_FREE char *stem = symbol_stem(symbol);

    return demangle_d_or_fortran(stem, false) ?: without_nesting_number(demangle(stem, false));
}
