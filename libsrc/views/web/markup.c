#include "views/web/markup.h"

#include <string.h>

/* `escapes` has what stands for each character of `special`. */
static void print_escaped(FILE *out, const char *text, const char *special,
                          const char *const *escapes)
{
    while (*text) {
        size_t plain = strcspn(text, special);

        fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            fputs(escapes[strchr(special, *text++) - special], out);
    }
}

void markup_print(FILE *out, const char *text)
{
    print_escaped(out, text, "<>&\"", (const char *const[]){"&lt;", "&gt;", "&amp;", "&quot;"});
}

void markup_print_json(FILE *out, const char *text)
{
    fputc('"', out);
    print_escaped(out, text, "<\\\"", (const char *const[]){"\\u003c", "\\\\", "\\\""});
    fputc('"', out);
}
