/* The process's tie to a memscope: joining, learning what it wants, and parting. */
#pragma once

#include "preload/library/per_thread.h"

#pragma GCC visibility push(hidden)

/* A parted session stays readable and writable, since a thread may be in the middle of a hook. */
struct session {
    uint32_t number; /* from 1 */
    struct invitation invitation;
    struct settings settings;
    uint64_t time_offset;

    char *memory; /* holds all of the below */
    size_t size, shared_size;
    struct control *control;
    struct channel *channel;
    const volatile bool *is_ours; /* in a page that fork wipes */
    struct cached_rule *rule_cache;
    struct writer *writers;
    struct stack_cache_memory *stack_caches;
    char *stack_memory, *python_memory;

    _Atomic uint32_t owned_writers;
    _Atomic uint64_t given_up_at; /* the state in which a wait was given up */
};

enum {
    KEPT_SESSIONS = 2
};

/* Used in turn, so that the memory of one lasts until the next has come and gone. */
extern struct session sessions[KEPT_SESSIONS];

/* The doorbell's count, or the control page's state. */
extern const _Atomic uint64_t *_Atomic watched;

/* Set once the process has a seccomp filter that may kill it for a system call of ours. */
extern _Atomic bool is_sandboxed;

extern pid_t process_id; /* a vfork child has another */

/* The one in the environment that the program started with, or zeros. */
extern struct invitation first_invitation;

/* That of a memscope which did not answer this forked child, or zeros. */
extern struct invitation unanswered_invitation;

/* Whether a wait for memscope has been in vain, with no sign of it since. */
bool is_unanswered(const struct session *session);

/* Unlike current_session(), this changes nothing. */
bool has_session(void);

/* Starts the library, answers the doorbell, or parts; then sets the thread up for what is wanted.
 */
void catch_up(void);

/* Makes the library idle until memscope changes its state. memscope learns of it as a loss. */
void give_up(struct session *session);

/* For a process that is about to lose the right to any system call. That too is a loss. */
void leave_for_good(void);

void before_fork(void);
void after_fork_in_parent(void);
void after_fork_in_child(void);

#pragma GCC visibility pop

INLINE bool is_up_to_date(void)
{
    return load_relaxed(load_acquire(&watched)) == thread.seen;
}

/* As in a child whose fork has run no handlers. */
INLINE bool is_inherited(const struct session *session)
{
    return likely(session) && !*session->is_ours;
}

/* NULL if there is none. Afterwards `next` and the thread's fields are valid. */
INLINE struct session *current_session(void)
{
    if (unlikely(!is_up_to_date() || is_inherited(thread.session)))
        catch_up();
    return thread.session;
}

static inline void count_problem(const struct session *session, enum problem problem)
{
    atomic_fetch_add_explicit(&session->channel->problems[problem], 1, memory_order_relaxed);
}
