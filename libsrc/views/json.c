#include "views/json.h"

#include <string.h>

void json_print_text(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        size_t plain = strcspn(text, "\"\\");

        fwrite(text, 1, plain, out);
        text += plain;
        if (*text)
            fprintf(out, "\\%c", *text++);
    }
    fputc('"', out);
}
