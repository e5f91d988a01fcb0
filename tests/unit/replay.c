#include "replay.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "account/mappings.h"
#include "base/thread.h"
#include "source/source.h"

/* One test runs at a time. */
static struct {
    struct source source;
    struct source_context context;
    struct account *account;
    char *awaited[PHASE_COUNT];
    pthread_mutex_t lock; /* over the queue */
    VEC(struct replayed) queue;
} replay = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct source *create(const struct source_context *context, struct error *err)
{
    (void)err;
    replay.context = *context;
    return &replay.source;
}

static void do_nothing(struct source *source)
{
    (void)source;
}

static int open_window(struct source *source, struct account *account, struct error *err)
{
    (void)source, (void)err;
    replay.account = account;
    spaces_open(&account->spaces, 1, replay.context.tracker->processes.items->pid, SPACE_FOUND,
                kernel_now());
    return 0;
}

static int enter(struct source *source, enum phase phase, const char *function, struct error *err)
{
    (void)source, (void)err;
    free(replay.awaited[phase]);
    replay.awaited[phase] = function ? xstrdup(function) : NULL;
    if (!function)
        account_enter(replay.account, phase, kernel_now());
    return 0;
}

static uint32_t stack_of(const struct replayed *event, const struct caller *caller,
                         enum memory_kind kind)
{
    struct account *account = replay.account;
    struct kept_stack header = {caller->space, kind, .end = event->site ? END_WHOLE : END_LOST};
    uint64_t frame = (uintptr_t)event->site + 1;

    if (!account_wants(account, event->size))
        return NOT_COUNTED;
    return stack_store_add(&account->stacks, &header, &frame, event->site != NULL,
                           spaces_image(&account->spaces, 1, caller->time), caller->time);
}

static void pull_trigger(const char *function)
{
    for (enum phase phase = replay.account->phase + 1; phase < PHASE_COUNT; phase++) {
        if (replay.awaited[phase] && strcmp(replay.awaited[phase], function) == 0) {
            account_enter(replay.account, phase, kernel_now());
            return;
        }
    }
}

static void play(const struct replayed *event)
{
    struct account *account = replay.account;
    uint64_t now = kernel_now();
    struct caller caller = {now - (event->what == REPLAY_MUNMAP ? 0 : event->ago_ns),
                            event->space ?: 1, .slot = event->thread + 1};

    account_thread(account, caller.slot)->name =
        (struct thread_name){caller.slot, caller.space, .comm = "replayed"};
    if (event->what == REPLAY_MALLOC)
        account_allocate(account, &caller, event->address, event->size,
                         stack_of(event, &caller, KIND_HEAP));
    else if (event->what == REPLAY_FREE)
        account_free(account, &caller, event->address);
    else if (event->what == REPLAY_MMAP)
        account_map(account, &caller, event->address, event->size,
                    stack_of(event, &caller, KIND_MMAP));
    else if (event->what == REPLAY_MUNMAP)
        account_unmap(account, &caller, event->address, event->size, now - event->ago_ns);
    else if (event->what == REPLAY_FORK)
        spaces_open(&account->spaces, caller.space, 0, SPACE_FORKED, now);
    else if (event->what == REPLAY_EXEC || event->what == REPLAY_EXIT)
        account_end_space(account, caller.space, event->what == REPLAY_EXEC ? -1 : (int)event->size,
                          now);
    else if (event->what == REPLAY_ENTER)
        pull_trigger(event->function);
    else
        account->losses[event->size]++;
    if (event->what == REPLAY_EXEC)
        spaces_open(&account->spaces, event->size, spaces_at(&account->spaces, caller.space)->pid,
                    SPACE_EXECUTED, now);
}

static int drain(struct source *source)
{
    LOCKED(&replay.lock);

    (void)source;
    vec_each (event, &replay.queue)
        if (replay.account && replay.account->phase != PHASE_CLOSED)
            play(event);
    vec_deinit(&replay.queue);
    return -1;
}

static void close_window(struct source *source)
{
    (void)source;
    replay.account = NULL;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        free(TAKE(replay.awaited[phase]));
}

static const struct source_ops replay_ops = {
    .name = "replay",
    .create = create,
    .destroy = do_nothing,
    .open = open_window,
    .enter = enter,
    .drain = drain,
    .sweep = do_nothing,
    .close = close_window,
};

pid_t replay_begin(struct capture_options *options)
{
    pid_t target = fork();

    if (target == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
    replay.source.ops = options->source_ops = &replay_ops;
    return target;
}

void replay_end(pid_t target)
{
    kill(target, SIGKILL);
    waitpid(target, NULL, 0);
    vec_deinit(&replay.queue);
}

void replay_events(const struct replayed *events)
{
    LOCKED(&replay.lock);

    for (; events->what != REPLAY_END; events++)
        vec_push(&replay.queue, *events);
}
