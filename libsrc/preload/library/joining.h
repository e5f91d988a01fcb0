/* The library's half of meeting memscope: the doorbell, the socket and the shared memory. */
#pragma once

#include "preload/library/current_session.h"

#pragma GCC visibility push(hidden)

/* NULL on failure. */
struct doorbell *doorbell_create(void);

/*
 * Connects, and sends the greeting and `program`, unless that is negative. Gives the socket, or
 * minus an error's number: ETIMEDOUT if memscope's queue has stayed full.
 */
int greet(const struct invitation *invitation, struct greeting greeting, int program);

/* Gives a socket for session_await_release(). Negative on failure: -ETIMEDOUT if memscope is
 * silent. */
int session_open(struct session *session, const struct invitation *invitation,
                 enum greeting_kind kind, uint32_t parent);

/* If memscope holds this program, waits until it lets go. Closes the socket. */
void session_await_release(const struct session *session, int socket);

/* Gives the shared memory back, and leaves zeros in its place. */
void session_close(struct session *session);

/* Whether there is something to read, after a nap at most. */
bool nap_on_socket(int socket);

#pragma GCC visibility pop
