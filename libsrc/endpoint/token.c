#include "endpoint/token.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/memory.h"
#include "base/text_file.h"

int token_read(struct token *token, const char *path, struct error *err)
{
    static const char blanks[] = " \t\n";
    AUTO_FREE char *text = text_file_read(path, "the token", 1 << 20, err);

    if (!text)
        return -1;
    const char *word = text + strspn(text, blanks);
    size_t length = strcspn(word, blanks);

    if (!length || word[length + strspn(word + length, blanks)])
        return fail(err, "%s must hold one word, the token; `openssl rand -hex 16` makes one",
                    path);
    if (length > MAX_TOKEN_LENGTH)
        return fail(err, "the token in %s is too long; the limit is %d bytes", path,
                    MAX_TOKEN_LENGTH);
    *token = (struct token){0};
    memcpy(token->text, word, length);
    return 0;
}

int token_make(struct token *token, struct error *err)
{
    uint8_t bytes[16];

    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return fail(err, "cannot make a token: %m; give one with --token-file");
    *token = (struct token){0};
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(token->text + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

bool token_matches(const struct token *token, const char *offered)
{
    struct token padded = {0};
    volatile char difference = 0;

    memcpy(padded.text, offered, strnlen(offered, sizeof(padded.text)));
    for (size_t i = 0; i < sizeof(padded.text); i++)
        difference |= padded.text[i] ^ token->text[i];
    return !difference;
}
