#include "suppress/suppressions.h"

#include <ctype.h>

#include "base/text_file.h"
#include "symbols/demangle.h"

enum {
    MAX_FILE_BYTES = 4 << 20
};

struct reader {
    char *rest;
    size_t line_number;
};

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* The next line that is neither blank nor a comment; NULL at the end. */
static char *next_line(struct reader *reader)
{
    while (reader->rest && *reader->rest) {
        char *line = trim(strsep(&reader->rest, "\n"));

        reader->line_number++;
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

/* The value in a line "KEY: value"; NULL if the line has another key. */
static char *value_of(char *line, const char *key)
{
    if (strncasecmp(line, key, strlen(key)) != 0)
        return NULL;
    line = trim(line + strlen(key));
    return *line == ':' ? trim(line + 1) : NULL;
}

static int add_lsan_pattern(struct suppressions *list, char *line, struct error *err)
{
    const char *pattern = value_of(line, "leak");

    if (!pattern)
        return fail(err, "not a suppression; write it like leak:function_name, or as valgrind's "
                         "entry between lines of { and }");
    if (!*pattern)
        return fail(err, "'leak:' needs a function, a source file or a library after it");
    vec_push(&list->lsan_patterns, xstrdup(pattern));
    return 0;
}

/* valgrind's only wildcards are * and ?. */
static char *to_glob(const char *pattern)
{
    char *glob = xcalloc(strlen(pattern) + 1, 2);

    for (char *end = glob; *pattern; pattern++) {
        if (strchr("[\\", *pattern))
            *end++ = '\\';
        *end++ = *pattern;
    }
    return glob;
}

static int add_frame_pattern(struct suppressions *list, char *line, struct error *err)
{
    struct frame_pattern pattern = {.type = PATTERN_ANY_FRAMES};
    char *name;

    if ((name = value_of(line, "fun"))) {
        pattern.type = PATTERN_FUNCTION;
        /* A profile has its symbols without their versions. */
        name[strcspn(name, "@")] = '\0';
        pattern.is_wrapper = strcmp(name, "setenv") == 0 && list->frame_patterns.count &&
                             strcmp(vec_last(&list->frame_patterns)->glob, "__add_to_environ") == 0;
        if (symbol_is_mangled(name) && !strpbrk(name, "*?"))
            pattern.demangled = demangle_symbol(name);
    } else if ((name = value_of(line, "obj"))) {
        pattern.type = PATTERN_OBJECT;
    } else if ((name = value_of(line, "src"))) {
        char *number = name;

        pattern.type = PATTERN_SOURCE;
        strsep(&number, ":");
        pattern.line = number ? strtoul(number, NULL, 10) : 0;
    } else if (strcmp(line, "...") != 0) {
        return fail(err, "not a frame; write fun:NAME, obj:PATH, src:FILE or ..., or end the entry "
                         "with }");
    }
    pattern.glob = to_glob(name ?: "");
    vec_push(&list->frame_patterns, pattern);
    return 0;
}

/* `line` is like "Memcheck:Leak", but may name several tools: "Helgrind,Memcheck:Leak". */
static bool is_about_leaks(char *line)
{
    char *tools = strsep(&line, ":");

    for (char *tool; (tool = strsep(&tools, ","));)
        if (strcasecmp(trim(tool), "Memcheck") == 0)
            return strcasecmp(trim(line), "Leak") == 0;
    return false;
}

static int check_entry(const struct suppressions *list, struct valgrind_entry entry,
                       struct error *err)
{
    for (uint32_t i = 0; i < entry.count; i++)
        if (list->frame_patterns.items[entry.first + i].type != PATTERN_ANY_FRAMES)
            return 0;
    return fail(err, "the entry needs a line with fun:, obj: or src:");
}

static int read_leak_kinds(char *words, unsigned *kinds, struct error *err)
{
    static const struct {
        const char *name;
        unsigned kinds;
    } known[] = {
        {"definite", LEAK_DIRECT}, {"indirect", LEAK_INDIRECT}, {"possible", LEAK_HELD},
        {"reachable", LEAK_HELD},  {"all", LEAK_ANY_KIND},      {"none", 0},
    };

    *kinds = 0;
    for (char *rest, *word = strtok_r(words, ", \t", &rest); word;
         word = strtok_r(NULL, ", \t", &rest)) {
        size_t i = 0;

        while (i < ARRAY_SIZE(known) && strcasecmp(word, known[i].name) != 0)
            i++;
        if (i == ARRAY_SIZE(known))
            return fail(err,
                        "not a kind of leak; write definite, indirect, possible, reachable or all");
        *kinds |= known[i].kinds;
    }
    return 0;
}

/* Reads what follows a {: the entry's name, its kind, its frames, and a }. */
static int add_valgrind_entry(struct suppressions *list, struct reader *reader, struct error *err)
{
    struct valgrind_entry entry = {.first = list->frame_patterns.count, .kinds = LEAK_ANY_KIND};
    char *line = next_line(reader) ? next_line(reader) : NULL;

    if (!line || !strchr(line, ':') || value_of(line, "fun") || value_of(line, "match-leak-kinds"))
        return fail(err, "after { come a line with a name, and then one like Memcheck:Leak");
    bool applies = is_about_leaks(line);

    while ((line = next_line(reader)) && strcmp(line, "}") != 0 && strcmp(line, "{") != 0) {
        char *leak_kinds = value_of(line, "match-leak-kinds");

        if (leak_kinds ? read_leak_kinds(leak_kinds, &entry.kinds, err)
                       : applies && add_frame_pattern(list, line, err))
            return -1;
        applies &= entry.kinds != 0;
    }
    if (!line || *line == '{')
        return fail(err, "an entry is not closed; end it with a line of }");
    entry.count = list->frame_patterns.count - entry.first;
    if (applies && check_entry(list, entry, err))
        return -1;
    if (applies)
        vec_push(&list->entries, entry);
    return 0;
}

int suppressions_read(struct suppressions *list, const char *path, struct error *err)
{
    AUTO_FREE char *text = text_file_read(path, "suppressions", MAX_FILE_BYTES, err);
    struct reader reader = {text, 0};

    if (!text)
        return -1;
    for (char *line; (line = next_line(&reader));) {
        if (strcmp(line, "{") == 0 ? add_valgrind_entry(list, &reader, err)
                                   : add_lsan_pattern(list, line, err)) {
            error_prefix(err, "%s:%zu", path, reader.line_number);
            return -1;
        }
    }
    return 0;
}

void suppressions_deinit(struct suppressions *list)
{
    vec_each (pattern, &list->lsan_patterns)
        free(*pattern);
    vec_deinit(&list->lsan_patterns);
    vec_each (pattern, &list->frame_patterns) {
        free(pattern->glob);
        free(pattern->demangled);
    }
    vec_deinit(&list->frame_patterns);
    vec_deinit(&list->entries);
}
