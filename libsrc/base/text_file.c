#include "base/text_file.h"

#include <iconv.h>
#include <stdbool.h>

#include "base/vec.h"

typedef VEC(char) byte_vec;

static int read_all(FILE *file, size_t limit, byte_vec *bytes, struct error *err)
{
    char chunk[1 << 16];

    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), file));) {
        vec_append(bytes, chunk, got);
        if (bytes->count > limit)
            return fail(err, "it is too large: over the limit of %zu MiB", limit >> 20);
    }
    return ferror(file) ? fail(err, "%m") : 0;
}

static bool starts_with(const byte_vec *bytes, const char *mark)
{
    return bytes->count >= strlen(mark) && memcmp(bytes->items, mark, strlen(mark)) == 0;
}

static int convert_utf16(byte_vec *bytes, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");

    if (converter == (iconv_t)-1)
        return fail(err, "it is UTF-16; save it as UTF-8");
    AUTO_FREE char *original = bytes->items;
    size_t left = bytes->count, room = 2 * left;

    *bytes = (byte_vec){0};
    char *from = original, *to = vec_grow(bytes, room);

    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    bytes->count -= room;
    return left ? fail(err, "it is not valid UTF-16; save it as UTF-8") : 0;
}

static int load(const char *path, size_t limit, byte_vec *bytes, struct error *err)
{
    bool is_input = strcmp(path, "-") == 0;
    AUTO_FCLOSE FILE *file = is_input ? NULL : fopen(path, "re");

    if (!is_input && !file)
        return fail(err, "%m");
    if (read_all(file ?: stdin, limit, bytes, err))
        return -1;
    if ((starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff")) &&
        convert_utf16(bytes, err))
        return -1;
    if (bytes->count && memchr(bytes->items, '\0', bytes->count))
        return fail(err, "it is not UTF-8 text");
    return 0;
}

char *text_unify_newlines(char *text)
{
    char *end = text;

    for (const char *next = text; *next; next++)
        if (next[0] != '\r' || next[1] != '\n')
            *end++ = *next == '\r' ? '\n' : *next;
    *end = '\0';
    return text;
}

char *text_file_read(const char *path, const char *contents, size_t limit, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    AUTO_VEC byte_vec bytes = {0};

    if (load(path, limit, &bytes, err)) {
        error_prefix(err, "cannot read %s from %s", contents, path);
        return NULL;
    }
    size_t start = starts_with(&bytes, byte_order_mark) ? strlen(byte_order_mark) : 0;

    vec_push(&bytes, '\0');
    return text_unify_newlines(xstrdup(bytes.items + start));
}
