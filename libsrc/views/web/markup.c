#include "views/web/markup.h"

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

size_t markup_print_json(FILE *out, const char *text)
{
    fputc('"', out);
    size_t size =
        print_escaped(out, text, "<\\\"", (const char *const[]){"\\u003c", "\\\\", "\\\""});

    fputc('"', out);
    return size + 2;
}
