#include "preload/library/current_session.h"

#include <signal.h>

#include "preload/library/environment.h"
#include "preload/library/joining.h"
#include "preload/library/loader.h"
#include "preload/library/memory_locks.h"
#include "preload/library/next.h"
#include "preload/library/python/python_objects.h"
#include "preload/library/sampling/sampling.h"

__thread struct thread thread;
_Atomic bool is_sandboxed;
pid_t process_id;
struct session sessions[KEPT_SESSIONS];
struct invitation first_invitation, unanswered_invitation;

/* No thread has seen the first, and none has seen 0. */
static const _Atomic uint64_t not_started = 1, no_doorbell = DOORBELL_RING;
const _Atomic uint64_t *_Atomic watched = &not_started;

static enum {
    NOT_STARTED,
    FINDING,
    HOOKS_READY,
    STARTED
} stage;
static struct doorbell *doorbell;
static _Atomic uint64_t rings_answered = DOORBELL_RING;

static uint32_t session_count;
static struct session *_Atomic current;

/* The pid of the holder, so that a forked child can tell a lock that nobody will release. */
static _Atomic pid_t lock_holder;

/* Blocks signals, since a handler must not wait for its own thread. False once silenced. */
static bool lock(uint64_t *mask)
{
    uint64_t all = ~0ULL;

    if (!begin_system_calls())
        return false;

    pid_t pid = raw_syscall6(SYS_getpid, 0, 0, 0, 0, 0, 0);

    raw_syscall6(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, (long)mask, sizeof(*mask), 0, 0);
    while (atomic_exchange(&lock_holder, pid) == pid)
        nap_on(&lock_holder, pid);
    return true;
}

static void unlock(uint64_t mask)
{
    atomic_store(&lock_holder, 0);
    wake_all(&lock_holder);
    raw_syscall6(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof(mask), 0, 0);
    end_system_calls();
}

static const _Atomic uint64_t *doorbell_rings(void)
{
    return doorbell ? &doorbell->rings : &no_doorbell;
}

static void adopt(struct session *session, uint64_t state)
{
    bool is_new = thread.session_number != (session ? session->number : 0);
    enum wanted wanted = session && load_relaxed(&session->given_up_at) != state
                             ? state_wanted(state)
                             : WANT_NOTHING;

    thread.seen = 0;
    signal_fence();
    if (is_new) {
        thread.session_number = session ? session->number : 0;
        thread.writer = NULL;
        thread.tid = 0;
        thread.wanted = WANT_NOTHING;
    }
    thread.session = session;
    sampling_adopt(wanted, session ? session->settings.period : 0);
    signal_fence();
    thread.seen = state;
}

void give_up(struct session *session)
{
    /* Before the count, which memscope answers with a new state. */
    store_relaxed(&session->given_up_at, load_acquire(&session->control->state));
    signal_fence();
    count_problem(session, PROBLEM_DROPPED);
    thread.seen = 0;
}

/* Gives 0, or minus an error's number as session_open() does. */
static int join(const struct invitation *invitation, enum greeting_kind kind, uint32_t parent)
{
    struct session *session = &sessions[session_count % KEPT_SESSIONS];
    int socket =
        load_relaxed(&is_sandboxed) ? -EPERM : session_open(session, invitation, kind, parent);

    if (socket < 0)
        return socket;
    session->number = ++session_count;
    process_id = raw_syscall(SYS_getpid);
    adopt(session, load_acquire(&session->control->state));
    /* Before any other thread records, and before the program's own code runs. */
    announce_code(session, kind != GREETING_FORKED);
    session_await_release(session, socket);
    store_release(&current, session);
    store_release(&watched, &session->control->state);
    return 0;
}

static void part(struct session *session)
{
    store_release(&watched, doorbell_rings());
    store_release(&current, NULL);
    session_close(session);
}

void leave_for_good(void)
{
    uint64_t mask = 0;

    if (!lock(&mask))
        return;

    struct session *session = load_relaxed(&current);
    struct doorbell *old = doorbell;

    doorbell = NULL;
    store_release(&rings_answered, no_doorbell);
    store_release(&watched, &no_doorbell);
    if (session) {
        count_problem(session, PROBLEM_SILENCED);
        part(session);
    }
    /* So that no memscope rings in vain. Another thread may still be reading it. */
    if (old)
        map_zeros(old, sizeof(*old));
    unlock(mask);
}

bool is_unanswered(const struct session *session)
{
    uint64_t state = load_acquire(&session->control->state);

    return load_relaxed(&session->given_up_at) == state ||
           load_relaxed(&session->control->unanswered_in) == state;
}

/* A child that has waited in vain spares the later ones, and its own programs, that wait. */
static bool join_beside(struct session *parent)
{
    uint64_t state = load_acquire(&parent->control->state);
    int error = is_unanswered(parent)
                    ? -ETIMEDOUT
                    : join(&parent->invitation, GREETING_FORKED, parent->settings.id);

    if (error == -ETIMEDOUT) {
        atomic_store(&parent->control->unanswered_in, state);
        unanswered_invitation = parent->invitation;
    }
    return !error;
}

static void join_as_child(struct session *parent)
{
    enum wanted wanted = state_wanted(load_acquire(&parent->control->state));

    thread.random = 0;
    thread.counted_stack = 0;
    process_id = raw_syscall(SYS_getpid);
    store_release(&watched, doorbell_rings());
    store_release(&current, NULL);
    if (!parent->settings.wants_children)
        count_problem(parent, PROBLEM_CHILD_UNWANTED);
    else if (wanted != WANT_TO_PART && !join_beside(parent))
        count_problem(parent, PROBLEM_CHILD_CUT_OFF);
    session_close(parent);
}

static struct doorbell_slot *awaited_slot(pid_t pid)
{
    for (int i = 0; doorbell && i < DOORBELL_SLOTS; i++)
        if (load_relaxed(&doorbell->slots[i].pid) == pid &&
            load_acquire(&doorbell->slots[i].answer) == ANSWER_AWAITED)
            return &doorbell->slots[i];
    return NULL;
}

/* False in what may be a vfork child, which must leave the answer to its parent. */
static bool answer_doorbell(void)
{
    uint64_t rings = load_acquire(doorbell_rings());
    pid_t pid = raw_syscall(SYS_getpid);
    struct doorbell_slot *slot = awaited_slot(pid);

    if (!slot && pid != process_id && awaited_slot(process_id))
        return false;
    if (slot) {
        struct invitation invitation = slot->invitation;

        store_release(&slot->answer,
                      join(&invitation, GREETING_ANSWER, 0) ? ANSWER_FAILED : ANSWER_JOINED);
    }
    store_release(&rings_answered, rings);
    return true;
}

/* False if the process itself is behind. */
static bool try_to_adopt(void)
{
    uint64_t answered = load_acquire(&rings_answered);
    struct session *session = load_acquire(&current);
    uint64_t state = load_acquire(session ? &session->control->state : doorbell_rings());

    if (session ? !*session->is_ours || state_wanted(state) == WANT_TO_PART : state != answered)
        return false;
    adopt(session, state);
    return true;
}

static bool bring_process_up_to_date(void)
{
    uint64_t mask = 0;

    if (!lock(&mask))
        return false;

    struct session *session = load_relaxed(&current);
    bool is_done = true;

    if (session && !*session->is_ours)
        join_as_child(session);
    else if (session && state_wanted(load_acquire(&session->control->state)) == WANT_TO_PART)
        part(session);
    else if (!session && load_relaxed(doorbell_rings()) != load_relaxed(&rings_answered))
        is_done = answer_doorbell();
    unlock(mask);
    return is_done;
}

bool has_session(void)
{
    return load_relaxed(&current);
}

void before_fork(void)
{
    const struct session *session = current_session();

    if (session)
        atomic_fetch_add(&session->channel->forks, 1);
    pause_surveys();
}

void after_fork_in_parent(void)
{
    resume_surveys();
}

void after_fork_in_child(void)
{
    forget_surveys();
    if (!load_relaxed(&is_sandboxed))
        process_id = raw_syscall(SYS_getpid);
    thread.random = 0;
    current_session();
}

static void start(char *const *environment)
{
    const char *value = find_variable(environment, SESSION_VARIABLE);

    stage = STARTED;
    thread_ends_init();
    if (next.__register_atfork)
        next.__register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    else if (next.pthread_atfork)
        next.pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (value && same_text(value, SESSION_OFF)) {
        is_sandboxed = true;
    } else {
        process_id = raw_syscall(SYS_getpid);
        doorbell = doorbell_create();
    }
    store_release(&watched, doorbell_rings());
    if (value && read_invitation(value, &first_invitation))
        join(&first_invitation, GREETING_START, 0);
}

/* A hook may be called before the constructor, and under glibc before there is an environment. */
static void start_if_possible(char *const *environment)
{
    if (stage == NOT_STARTED) {
        stage = FINDING;
        thread.is_first = true;
        find_next_functions();
        loader_start();
        stage = HOOKS_READY;
    }
    if (stage == HOOKS_READY && environment)
        start(environment);
}

void catch_up(void)
{
    if (stage != STARTED)
        start_if_possible(environ);
    while (stage == STARTED && !try_to_adopt()) {
        if (!bring_process_up_to_date()) {
            adopt(NULL, 0);
            break;
        }
    }
}

/* glibc runs this before all other constructors, libc's too. musl passes no arguments. */
__attribute__((constructor)) static void construct(int argc, char **argv, char **environment)
{
    (void)argc;
    (void)argv;
    start_if_possible(environ ?: environment);
    prepare_python_objects(environ ?: environment);
}

/* AddressSanitizer would refuse to start behind this library, which passes every call on to it. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
