/*
 * HTTP, on a thread of its own. It refuses what is wrong, slow or too much by itself, and hands
 * over only sound requests of clients that have the token.
 */
#pragma once

#include "endpoint/pages.h"
#include "endpoint/token.h"

struct http_server;
struct http_client;

struct page_request {
    struct http_client *client; /* waits until it is answered */
    const struct served_page *page;
    unsigned seconds; /* of ?seconds=, or 0 */
};

/* Takes the socket. `token` is NULL if none is needed. A request makes `wake_fd` readable. */
struct http_server *http_server_start(int socket, const struct token *token, int wake_fd,
                                      struct error *err);

/* Clients that still wait are told that the recording has ended. */
void http_server_stop(struct http_server *server);

/* False if no new request waits. */
bool http_server_next(struct http_server *server, struct page_request *request);

/* Copies the content. With no `content_type` it is the message of a failure. */
void http_server_answer(struct http_server *server, struct http_client *client,
                        const char *content_type, const char *content, size_t size);
