#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

static bool is_control(uint32_t code)
{
    /* The last two ranges are line separators and the marks that reorder what follows them. */
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* The length of the first character, or 0 if it must be escaped. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    if (*text < 0x80)
        return !is_control(*text);
    if (*text < 0xc0 || *text > 0xf4)
        return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0xff >> (length + 1));

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool valid = code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) &&
                 code != 0xfffe && code != 0xffff;

    return valid && !is_control(code) ? length : 0;
}

char *text_safe(const char *text)
{
    char *safe = xreallocarray(NULL, strlen(text) + 1, 4), *end = safe;

    while (*text) {
        size_t length = printable_length((const unsigned char *)text);

        if (length)
            end = mempcpy(end, text, length);
        else
            end += sprintf(end, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    *end = '\0';
    return xreallocarray(safe, end - safe + 1, 1);
}

void print_safe(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);

    fputs(safe, out);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);

    return length >= size && !strcmp(text + length - size, suffix);
}
