#include "endpoint/http_server.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"

/* docs/services.md states these. A connection carries one request. */
enum {
    MAX_CONNECTIONS = 64,
    MAX_ADMITTED = 16,
    MAX_DELTAS =
        8, /* of those; one that its client has given up on lasts to its end all the same */
    MAX_HEAD_BYTES = 32 << 10,
    REQUEST_SECONDS = 5,
    RESPONSE_SECONDS = 60,
    MAX_DELTA_SECONDS = 300,
};

enum client_state {
    CLIENT_NONE,
    CLIENT_STRANGER, /* its request is not whole yet, or was refused */
    CLIENT_QUEUED,   /* from here on it is admitted, and is suspended until CLIENT_READING */
    CLIENT_HANDED_OVER,
    CLIENT_ANSWERED,
    CLIENT_READING,
};

struct http_client {
    enum client_state state;
    struct MHD_Connection *connection;
    uint64_t deadline_ns; /* 0 while it waits for us, and once it has been cut off */
    struct page_request request;
    struct MHD_Response *response;
    unsigned status;
};

struct http_server {
    struct MHD_Daemon *daemon; /* only the server's thread calls it, while that runs */
    const struct token *token;
    int wake_fd, own_wake_fd;
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    bool stopping;
    struct http_client clients[MAX_CONNECTIONS];
};

#define each_client(client, server)                                                                \
    for (struct http_client *client = (server)->clients; /* NOLINT(bugprone-macro-parentheses) */  \
         (client) < (server)->clients + MAX_CONNECTIONS; (client)++)

static struct MHD_Response *make_response(const char *type, const char *content, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, (void *)content, MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, "Content-Type", type ?: "text/plain; charset=utf-8");
    MHD_add_response_header(response, "Connection", "close");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    /* The page's URL may hold the token. */
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    /* With this, pprof shows the message of a failure. */
    if (!type)
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    return response;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response)
{
    enum MHD_Result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
                              const char *message)
{
    struct MHD_Response *response = make_response(NULL, message, strlen(message));

    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    return respond(connection, status, response);
}

static const char *parameter(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool has_token(struct MHD_Connection *connection, const struct token *token)
{
    static const char scheme[] = "Bearer ";
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    AUTO_FREE char *in_url = xstrdup(parameter(connection, "token") ?: "");

    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0) {
        header += strlen(scheme);
        if (token_matches(token, header + strspn(header, " ")))
            return true;
    }
    /* A token has no spaces, so one here is a + of base64 that was pasted into the URL. */
    for (char *space = in_url; (space = strchr(space, ' '));)
        *space = '+';
    return token_matches(token, in_url);
}

static size_t count_clients(struct http_server *server, enum client_state least)
{
    size_t count = 0;

    each_client (client, server)
        count += client->state >= least;
    return count;
}

static size_t count_deltas(struct http_server *server)
{
    size_t count = 0;

    each_client (client, server)
        count += client->state >= CLIENT_QUEUED && client->request.seconds;
    return count;
}

static enum MHD_Result admit(struct http_server *server, struct http_client *client,
                             const struct served_page *page)
{
    struct MHD_Connection *connection = client->connection;
    const char *seconds = page->takes_seconds ? parameter(connection, "seconds") : NULL;
    int64_t number = 0;
    struct error err;

    if (seconds && parse_integer(seconds, 1, MAX_DELTA_SECONDS, &number, &err))
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "seconds must be from 1 to 300\n");
    if (page->takes_seconds && strcmp(parameter(connection, "debug") ?: "0", "0") != 0)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "there is no text form; leave out debug\n");
    if (server->stopping || count_clients(server, CLIENT_QUEUED) == MAX_ADMITTED ||
        (number && count_deltas(server) == MAX_DELTAS))
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too busy; try again later\n");
    client->request = (struct page_request){client, page, number};
    client->state = CLIENT_QUEUED;
    client->deadline_ns = 0;
    MHD_suspend_connection(connection);
    wake_up(server->wake_fd);
    return MHD_YES;
}

/* Called when a request's head has come, and again when its connection has been resumed. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version __attribute__((unused)),
                              const char *body __attribute__((unused)),
                              size_t *body_size __attribute__((unused)),
                              void **request_context __attribute__((unused)))
{
    struct http_server *server = context;
    struct http_client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (!client)
        return MHD_NO;
    if (client->state == CLIENT_READING)
        return client->response ? respond(connection, client->status, TAKE(client->response))
                                : MHD_NO;
    if (server->token && !has_token(connection, server->token))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED,
                      "give the token, as Authorization: Bearer TOKEN or as ?token=TOKEN\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this only reads; use GET\n");
    for (size_t i = 0; i < SERVED_PAGES; i++)
        if (strcmp(path, served_pages[i].path) == 0)
            return admit(server, client, &served_pages[i]);
    return refuse(connection, MHD_HTTP_NOT_FOUND,
                  "the paths are /, /metrics, /debug/pprof/heap and /debug/pprof/allocs\n");
}

/* libmicrohttpd's own time limit is on silence, which a byte now and then gets round. */
static void cut_off(struct http_client *client)
{
    shutdown(
        MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        SHUT_RDWR);
    client->deadline_ns = 0;
}

/* So that those without the token cannot keep out those with it. */
static void cut_off_oldest_stranger(struct http_server *server)
{
    struct http_client *oldest = NULL;

    each_client (client, server)
        if (client->state == CLIENT_STRANGER && client->deadline_ns &&
            (!oldest || client->deadline_ns < oldest->deadline_ns))
            oldest = client;
    if (oldest)
        cut_off(oldest);
}

static void note_connection(void *context, struct MHD_Connection *connection, void **slot,
                            enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct http_client *client = *slot;

    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (client && client->response)
            MHD_destroy_response(client->response);
        if (client)
            *client = (struct http_client){0};
        return;
    }
    if (count_clients(server, CLIENT_STRANGER) + 1 >= MAX_CONNECTIONS)
        cut_off_oldest_stranger(server);
    each_client (vacant, server)
        if (vacant->state == CLIENT_NONE)
            *slot = client = vacant;
    if (client)
        *client =
            (struct http_client){CLIENT_STRANGER, connection,
                                 .deadline_ns = monotonic_ns() + REQUEST_SECONDS * NS_PER_SECOND};
}

/* Does all that needs no waiting. Gives the milliseconds until it is due again, or -1. */
static int take_turn(struct http_server *server)
{
    uint64_t now = monotonic_ns();
    MHD_UNSIGNED_LONG_LONG wait_ms;

    each_client (client, server) {
        if (client->state == CLIENT_ANSWERED) {
            client->state = CLIENT_READING;
            client->deadline_ns = now + RESPONSE_SECONDS * NS_PER_SECOND;
            MHD_resume_connection(client->connection);
        } else if (client->deadline_ns && client->deadline_ns <= now) {
            cut_off(client);
        }
    }
    size_t before = count_clients(server, CLIENT_STRANGER);

    MHD_run(server->daemon);
    /* At its limit it stops listening, and begins again only in the turn after one has left. */
    if (count_clients(server, CLIENT_STRANGER) < before)
        return 0;
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
        return MIN(wait_ms, 250);
    return count_clients(server, CLIENT_STRANGER) ? 250 : -1;
}

static void *serve(void *context)
{
    struct http_server *server = context;
    struct pollfd watched[] = {
        {MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, .events = POLLIN},
        {server->own_wake_fd, .events = POLLIN},
    };

    for (bool last = false; !last;) {
        wake_clear(server->own_wake_fd);
        pthread_mutex_lock(&server->lock);
        int wait_ms = take_turn(server);

        last = server->stopping;
        pthread_mutex_unlock(&server->lock);
        /* The rest caps what a flood can take of a processor, and lets others have the lock. */
        usleep(1000);
        poll(watched, ARRAY_SIZE(watched), last ? 0 : wait_ms);
    }
    return NULL;
}

static void server_free(struct http_server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    close_pointer(&server->own_wake_fd);
    free(server);
}

struct http_server *http_server_start(int socket, const struct token *token, int wake_fd,
                                      struct error *err)
{
    struct http_server *server = xcalloc(1, sizeof(*server));

    server->token = token;
    server->wake_fd = wake_fd;
    server->own_wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&server->lock, NULL);
    /* Without MHD_USE_ERROR_LOG it logs nothing, and so no URL with a token. */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEAD_BYTES, MHD_OPTION_NOTIFY_CONNECTION,
        note_connection, server, MHD_OPTION_END);
    if (server->own_wake_fd >= 0 && server->daemon && !thread_start(&server->thread, serve, server))
        return server;
    error_format(err, "cannot start the HTTP server: %m");
    server_free(server);
    return NULL;
}

static void set_answer(struct http_client *client, unsigned status, struct MHD_Response *response)
{
    client->status = status;
    client->response = response;
    client->state = CLIENT_ANSWERED;
}

void http_server_stop(struct http_server *server)
{
    static const char ended[] = "the recording has ended\n";

    pthread_mutex_lock(&server->lock);
    server->stopping = true;
    each_client (client, server)
        if (client->state == CLIENT_QUEUED || client->state == CLIENT_HANDED_OVER)
            set_answer(client, MHD_HTTP_SERVICE_UNAVAILABLE,
                       make_response(NULL, ended, strlen(ended)));
    pthread_mutex_unlock(&server->lock);
    wake_up(server->own_wake_fd);
    pthread_join(server->thread, NULL);
    server_free(server);
}

bool http_server_next(struct http_server *server, struct page_request *request)
{
    LOCKED(&server->lock);

    each_client (client, server) {
        if (client->state == CLIENT_QUEUED) {
            client->state = CLIENT_HANDED_OVER;
            *request = client->request;
            return true;
        }
    }
    return false;
}

void http_server_answer(struct http_server *server, struct http_client *client,
                        const char *content_type, const char *content, size_t size)
{
    struct MHD_Response *response = make_response(content_type, content, size);
    LOCKED(&server->lock);

    set_answer(client, content_type ? MHD_HTTP_OK : MHD_HTTP_INTERNAL_SERVER_ERROR, response);
    wake_up(server->own_wake_fd);
}
