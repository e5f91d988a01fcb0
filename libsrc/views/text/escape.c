#include "views/text/escape.h"

#include <string.h>

/* `escapes` has what stands for each character of `special`. */
static size_t print_escaped(FILE *out, const char *text, const char *special,
                            const char *const *escapes)
{
    size_t size = 0;

    while (*text) {
        size_t plain = strcspn(text, special);

        size += fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            size += fprintf(out, "%s", escapes[strchr(special, *text++) - special]);
    }
    return size;
}

void markup_print(FILE *out, const char *text)
{
    print_escaped(out, text, "<>&\"", (const char *const[]){"&lt;", "&gt;", "&amp;", "&quot;"});
}

/* `special` is a backslash, a quote and perhaps <, in that order. */
static size_t print_string(FILE *out, const char *text, const char *special)
{
    static const char *const escapes[] = {"\\\\", "\\\"", "\\u003c"};

    fputc('"', out);
    size_t size = print_escaped(out, text, special, escapes);

    fputc('"', out);
    return size + 2;
}

void json_print_text(FILE *out, const char *text)
{
    print_string(out, text, "\\\"");
}

size_t markup_print_json(FILE *out, const char *text)
{
    return print_string(out, text, "\\\"<");
}
