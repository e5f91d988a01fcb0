#include "profile/suppressions.h"

#include <ctype.h>
#include <fnmatch.h>

enum {
    MAX_FILE_MIB = 4
};

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static char *to_glob(const char *pattern)
{
    char *glob = xcalloc(strlen(pattern) + 2, 2), *end = glob;

    if (*pattern == '^')
        pattern++;
    else
        *end++ = '*';
    for (; *pattern && strcmp(pattern, "$") != 0; pattern++) {
        if (strchr("?[\\", *pattern))
            *end++ = '\\';
        *end++ = *pattern;
    }
    if (!*pattern)
        *end = '*';
    return glob;
}

static int add_line(struct suppressions *list, char *line, struct error *err)
{
    line = trim(line);
    if (!*line || *line == '#')
        return 0;
    char *pattern = line;

    strsep(&pattern, ":");
    if (!pattern || strcasecmp(trim(line), "leak") != 0)
        return fail(err, "not a suppression; write it like leak:function_name");
    pattern = trim(pattern);
    if (!*pattern)
        return fail(err, "'leak:' needs a function, a source file or a library after it");
    vec_push(&list->patterns, to_glob(pattern));
    return 0;
}

static char *read_text(const char *path, struct error *err)
{
    const size_t limit = (size_t)MAX_FILE_MIB << 20;
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *text = xcalloc(limit + 2, 1);
    size_t size = file ? fread(text, 1, limit + 1, file) : 0;

    if (!file || ferror(file))
        error_format(err, "cannot read the suppressions in %s: %m", path);
    else if (size > limit)
        error_format(err, "%s is too large for a file of suppressions: the limit is %d MiB", path,
                     MAX_FILE_MIB);
    else if (strlen(text) != size)
        error_format(err, "%s is not plain text; save the suppressions as UTF-8", path);
    else
        return TAKE(text);
    return NULL;
}

int suppressions_read(struct suppressions *list, const char *path, struct error *err)
{
    AUTO_FREE char *text = read_text(path, err);

    if (!text)
        return -1;
    char *line = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);

    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');

        *end = '\0';
        if (add_line(list, line, err) < 0) {
            error_prefix(err, "%s:%zu", path, number);
            return -1;
        }
        line = next;
    }
    return 0;
}

void suppressions_deinit(struct suppressions *list)
{
    vec_each (pattern, &list->patterns)
        free(*pattern);
    vec_deinit(&list->patterns);
}

bool suppressions_match(const struct suppressions *list, const char *name)
{
    vec_each (pattern, &list->patterns)
        if (*name && fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}
