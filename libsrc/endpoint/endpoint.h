/*
 * What `record --listen` serves. A thread of its own talks to the clients. Profiles are taken and
 * drawn on the caller's, whenever it has time.
 */
#pragma once

#include <stdint.h>

#include "endpoint/address.h"
#include "endpoint/token.h"
#include "profile/profile.h"

struct endpoint;

/* The window as it stands, with inlined frames and lines if `source`. */
typedef struct profile *profile_taker(void *context, bool source, struct error *err);

/* `token` is NULL if none is needed. A request makes the eventfd `wake_fd` readable. */
struct endpoint *endpoint_open(const struct address *address, const struct token *token,
                               int wake_fd, struct error *err);
void endpoint_close(struct endpoint *endpoint);

const struct address *endpoint_address(const struct endpoint *endpoint);

/*
 * Answers the requests that are due, all from one profile. Gives the time, on monotonic_ns(), at
 * which to call it again even if no request comes; UINT64_MAX if there is none.
 */
uint64_t endpoint_serve(struct endpoint *endpoint, profile_taker *take, void *context);
