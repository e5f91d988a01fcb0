/* Threads' starts and ends. libc maps their stacks by itself, so those are counted here. */
#include <sys/auxv.h>

#include "preload/library/next.h"
#include "preload/library/stacks/stack.h"

enum {
    HANDOFFS = 256,
    HANDOFF_NAPS = 100,
};

enum handoff_state {
    HANDOFF_FREE,
    HANDOFF_TAKEN,
    HANDOFF_AWAITED,
    HANDOFF_READY,
};

/* From pthread_create to the new thread, which waits until its stack has been recorded. */
static struct handoff {
    _Atomic uint32_t state;
    void *(*run)(void *);
    void *argument;
    uint64_t stack, size;
} handoffs[HANDOFFS];

static pthread_key_t end_key;
static bool has_end_key;

static void note_thread_end(void *unused)
{
    struct session *session = current_session();
    uint32_t cpu;

    (void)unused;
    if (session && thread.wanted != WANT_NOTHING && thread.counted_stack)
        send_mapping(session, NULL,
                     &(struct mapping_call){.old_address = thread.counted_stack,
                                            .old_size = thread.counted_stack_size,
                                            .entered = record_time(session, &cpu)});
    thread.counted_stack = 0;
    if (session)
        send_thread_end(session);
}

/* At the start, since only the first keys can be set without allocating. */
void thread_ends_init(void)
{
    has_end_key =
        next.pthread_key_create && next.pthread_key_create(&end_key, note_thread_end) == 0;
}

void watch_thread_end(void)
{
    if (has_end_key && !thread.has_ended)
        next.pthread_setspecific(end_key, &thread);
}

static void *begin_thread(void *context)
{
    struct handoff *handoff = context;
    uint32_t taken = HANDOFF_TAKEN;

    atomic_compare_exchange_strong(&handoff->state, &taken, HANDOFF_AWAITED);
    while (load_acquire(&handoff->state) != HANDOFF_READY)
        nap_on(&handoff->state, HANDOFF_AWAITED);

    void *(*run)(void *) = handoff->run, *argument = handoff->argument;

    handoff->argument = NULL; /* or a scan would find it held */
    thread.counted_stack = handoff->stack;
    thread.counted_stack_size = handoff->size;
    store_release(&handoff->state, HANDOFF_FREE);
    watch_thread_end();
    return run(argument);
}

/* They are all taken only while that many new threads wait for a CPU. */
static struct handoff *take_handoff(void)
{
    for (int naps = 0; naps < HANDOFF_NAPS; naps++) {
        for (struct handoff *handoff = handoffs; handoff < handoffs + HANDOFFS; handoff++) {
            uint32_t state = HANDOFF_FREE;

            if (load_relaxed(&handoff->state) == state &&
                atomic_compare_exchange_strong(&handoff->state, &state, HANDOFF_TAKEN))
                return handoff;
        }
        nap_on(&handoffs->state, load_relaxed(&handoffs->state));
    }
    return NULL;
}

/* With its guard. 0 if the program supplies the stack. */
static uint64_t stack_size(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t size = 0, guard = 0, page = getauxval(AT_PAGESZ);
    void *given;

    if (!attributes) {
        next.pthread_attr_init(&defaults);
        attributes = &defaults;
    }
    /* Where none was given, glibc says that it ends at 0, and musl fails. */
    if (next.pthread_attr_getstack(attributes, &given, &size) == 0 && (uintptr_t)given + size)
        return 0;
    next.pthread_attr_getstacksize(attributes, &size);
    next.pthread_attr_getguardsize(attributes, &guard);
    return (size & -page) + ((guard + page - 1) & -page);
}

EXPORT int wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                               void *(*run)(void *), void *argument) __asm__("pthread_create");

int wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument)
{
    struct origin origin = ORIGIN_OF(__builtin_frame_address(0));
    struct session *session = current_session();
    uint64_t size = thread.wanted == WANT_ALL ? stack_size(attributes) : 0;
    struct handoff *handoff = size ? take_handoff() : NULL;

    if (size && !handoff)
        count_problem(session, PROBLEM_DROPPED);
    if (!handoff)
        return next.pthread_create(id, attributes, run, argument);
    handoff->run = run;
    handoff->argument = argument;

    int error = next.pthread_create(id, attributes, begin_thread, handoff);

    if (error) {
        store_release(&handoff->state, HANDOFF_FREE);
        return error;
    }

    /* The id is the address of the control block, which lies in the stack's last page. */
    uint64_t page = getauxval(AT_PAGESZ), stack = ((uintptr_t)*id | (page - 1)) + 1 - size;

    handoff->stack = stack;
    handoff->size = size;
    if (thread.session)
        send_mapping(
            thread.session, &origin,
            &(struct mapping_call){stack, size, .function = (uintptr_t)next.pthread_create});
    if (atomic_exchange(&handoff->state, HANDOFF_READY) == HANDOFF_AWAITED)
        wake_all(&handoff->state);
    return 0;
}
