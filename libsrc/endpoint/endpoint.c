#include "endpoint/endpoint.h"

#include <sys/param.h>

#include "base/units.h"
#include "endpoint/http_server.h"
#include "profile/diff.h"

/* After answering we rest for as long as that took, within these bounds. */
#define SHORTEST_REST_NS (50 * NS_PER_MS)
#define LONGEST_REST_NS NS_PER_SECOND

struct pending {
    struct page_request request;
    uint64_t due_ns;
    struct profile *before; /* for ?seconds=, once they have begun */
};

struct endpoint {
    struct address address;
    struct token token;
    struct http_server *server;
    VEC(struct pending) pending;
    uint64_t rested_ns;
};

struct drawn_page {
    char *content; /* NULL until it is drawn */
    size_t size;
    bool failed;
};

struct endpoint *endpoint_open(const struct address *address, const struct token *token,
                               int wake_fd, struct error *err)
{
    struct endpoint *endpoint = xcalloc(1, sizeof(*endpoint));

    endpoint->address = *address;
    if (token)
        endpoint->token = *token;
    int socket = address_listen(&endpoint->address, err);

    if (socket >= 0)
        endpoint->server = http_server_start(socket, token ? &endpoint->token : NULL, wake_fd, err);
    if (endpoint->server)
        return endpoint;
    endpoint_close(endpoint);
    return NULL;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    address_remove(&endpoint->address);
    if (endpoint->server)
        http_server_stop(endpoint->server);
    vec_each (pending, &endpoint->pending)
        profile_destroy(pending->before);
    vec_deinit(&endpoint->pending);
    free(endpoint);
}

const struct address *endpoint_address(const struct endpoint *endpoint)
{
    return &endpoint->address;
}

/* Without a profile, `err` says why there is none. */
static struct drawn_page draw(const struct served_page *page, const struct profile *profile,
                              struct error *err)
{
    struct drawn_page drawn = {0};
    FILE *out = profile ? open_memstream(&drawn.content, &drawn.size) : NULL;

    drawn.failed = !out || page->write(out, profile, err);
    if (out && fclose(out))
        drawn.failed = fail(err, "cannot draw the page: %m");
    if (drawn.failed) {
        free(drawn.content);
        drawn.content = xasprintf("%s\n", err->message);
        drawn.size = strlen(drawn.content);
    }
    return drawn;
}

static struct drawn_page draw_change(const struct pending *pending, const struct profile *after,
                                     struct error *err)
{
    const struct profile *before = pending->before;
    AUTO_PROFILE struct profile *change = after ? profile_diff(before, after, err) : NULL;

    if (change) {
        change->start_unix_ns = before->start_unix_ns + before->duration_ns;
        change->duration_ns = after->start_unix_ns + after->duration_ns - change->start_unix_ns;
    }
    return draw(pending->request.page, change, err);
}

static void send_page(struct endpoint *endpoint, const struct page_request *request,
                      const struct drawn_page *drawn)
{
    http_server_answer(endpoint->server, request->client,
                       drawn->failed ? NULL : request->page->content_type, drawn->content,
                       drawn->size);
}

/* A request for a change takes the profile over, so a round begins at most one of them. */
static void answer_due(struct endpoint *endpoint, struct profile *profile, uint64_t now,
                       struct error *err)
{
    struct drawn_page pages[SERVED_PAGES] = {0};
    bool is_taken = false;
    size_t left = 0;

    vec_each (pending, &endpoint->pending) {
        const struct page_request *request = &pending->request;
        struct drawn_page *page = &pages[request->page - served_pages];
        bool begins = profile && request->seconds && !pending->before;

        if (begins && !is_taken) {
            pending->before = profile;
            pending->due_ns = monotonic_ns() + request->seconds * NS_PER_SECOND;
            is_taken = true;
        }
        if (begins || pending->due_ns > now) {
            endpoint->pending.items[left++] = *pending;
        } else if (pending->before) {
            struct drawn_page change = draw_change(pending, profile, err);

            send_page(endpoint, request, &change);
            free(change.content);
            profile_destroy(pending->before);
        } else {
            if (!page->content)
                *page = draw(request->page, profile, err);
            send_page(endpoint, request, page);
        }
    }
    endpoint->pending.count = left;
    for (size_t i = 0; i < SERVED_PAGES; i++)
        free(pages[i].content);
    if (!is_taken)
        profile_destroy(profile);
}

static uint64_t next_due(const struct endpoint *endpoint)
{
    uint64_t due = UINT64_MAX;

    vec_each (pending, &endpoint->pending)
        due = MIN(due, pending->due_ns);
    return MAX(due, endpoint->rested_ns);
}

uint64_t endpoint_serve(struct endpoint *endpoint, profile_taker *take, void *context)
{
    uint64_t now = monotonic_ns();
    struct error err = {"out of memory"};
    bool source = false;

    for (struct page_request request; http_server_next(endpoint->server, &request);)
        vec_push(&endpoint->pending, {request, .due_ns = now});
    if (next_due(endpoint) > now)
        return next_due(endpoint);
    vec_each (pending, &endpoint->pending)
        source |= pending->request.page->needs_source;
    answer_due(endpoint, take(context, source, &err), now, &err);
    uint64_t done = monotonic_ns();

    endpoint->rested_ns = done + MIN(MAX(done - now, SHORTEST_REST_NS), LONGEST_REST_NS);
    return next_due(endpoint);
}
