#include "record_listen.h"

#include <unistd.h>

#include "cli/messages.h"

struct endpoint *record_listen(const char *address, const char *token_file, int wake_fd,
                               struct error *err)
{
    struct address parsed;
    struct token token;

    if (address_parse(&parsed, address, err))
        return NULL;
    if (!address_is_local(&parsed))
        say(stderr,
            "warning: other machines can reach %s, and this is plain HTTP: the token and the "
            "profiles can be read on the way; listen on loopback, behind a TLS proxy",
            address);
    bool makes_token = !token_file && !address_is_unix(&parsed);

    /* Anywhere but on a terminal, a token that we showed would end up in a log. */
    if (makes_token && !isatty(STDERR_FILENO)) {
        error_format(err, "--listen on TCP needs a token; give --token-file FILE, or listen on a "
                          "Unix socket");
        return NULL;
    }
    if (token_file ? token_read(&token, token_file, err) : makes_token && token_make(&token, err))
        return NULL;
    struct endpoint *endpoint =
        endpoint_open(&parsed, token_file || makes_token ? &token : NULL, wake_fd, err);

    if (!endpoint)
        return NULL;
    AUTO_FREE char *where = address_text(endpoint_address(endpoint));

    say(stderr, "listening on %s%s%s", where, makes_token ? "?token=" : "",
        makes_token ? token.text : "");
    return endpoint;
}
