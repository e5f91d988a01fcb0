/* memleak's mode: a report every few seconds, or a line for each call. */
#include <inttypes.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "ebpf/ebpf.h"
#include "modes.h"
#include "views/text/memleak.h"

enum {
    CALLS_PER_FLUSH = 4096
};

/* As Python shows bytes, since scripts read these lines with literal_eval(). */
static void print_bytes_literal(const char *text, size_t length)
{
    char quote = memchr(text, '\'', length) && !memchr(text, '"', length) ? '"' : '\'';

    printf("b%c", quote);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == quote || text[i] == '\\')
            printf("\\%c", text[i]);
        else if (text[i] >= ' ' && text[i] <= '~')
            putchar(text[i]);
        else
            printf("\\x%02x", (unsigned char)text[i]);
    }
    putchar(quote);
}

static void print_call(const struct traced_call *call)
{
    putchar('(');
    print_bytes_literal(call->comm, strnlen(call->comm, sizeof(call->comm)));
    printf(", %d, %u, b'.....', %.6f, b'", call->tid, call->cpu,
           (double)call->time_ns / NS_PER_SECOND);
    if (call->what == CALL_ALLOC_ENTERED)
        printf("alloc entered, size = %" PRIu64, call->size);
    else if (call->what == CALL_ALLOC_EXITED)
        printf("alloc exited, size = %" PRIu64 ", result = %" PRIx64, call->size, call->address);
    else
        printf("free entered, address = %" PRIx64 ", size = %" PRIu64, call->address, call->size);
    puts("')");
}

/* Returns whether more may wait. A busy target must not keep us from seeing a signal. */
static bool print_some_calls(struct capture *capture)
{
    struct traced_call call;
    int left = CALLS_PER_FLUSH;

    for (; left && capture_next_call(capture, &call); left--)
        print_call(&call);
    return !left;
}

static bool has_exited(struct capture *capture)
{
    return capture_state(capture).target == TARGET_EXITED;
}

struct interval {
    struct capture *capture;
    struct error *err;
    int failed;
};

/* Passes on the news. True if that failed, or if the target has exited. */
static bool ends_early(void *context)
{
    struct interval *interval = context;

    print_some_calls(interval->capture);
    print_notices(interval->capture, stderr);
    interval->failed = flush_output(stdout, interval->err);
    return interval->failed || has_exited(interval->capture);
}

static int print_report(struct capture *capture, const struct arguments *arguments, bool any_age,
                        struct error *err)
{
    struct memleak_format format = {
        .top = arguments->periodic.top,
        .by_count = strcmp(arguments->periodic.sort, "count") == 0,
        .addresses = !arguments->periodic.combined_only,
        .list_blocks = arguments->periodic.show_allocs && !arguments->periodic.combined_only,
    };
    struct snapshot_request request = {
        .blocks = format.list_blocks,
        .min_age_ns = any_age ? 0 : arguments->periodic.older_ms * NS_PER_MS,
    };
    time_t now = time(NULL);
    AUTO_PROFILE struct profile *profile = capture_snapshot(capture, &request, err);

    if (!profile)
        return -1;
    print_losses(profile, stderr);
    memleak_print(stdout, profile, &format, now);
    return flush_output(stdout, err);
}

static int end_trace(struct capture *capture, struct error *err)
{
    if (window_close(capture, NULL, err))
        return -1;
    while (print_some_calls(capture) && !ferror(stdout))
        continue;
    AUTO_PROFILE struct profile *profile =
        capture_snapshot(capture, &(struct snapshot_request){0}, err);

    if (!profile)
        return -1;
    print_losses(profile, stderr);
    return flush_output(stdout, err);
}

static int watch(struct capture *capture, const struct arguments *arguments, struct error *err)
{
    bool tracing = arguments->capture.trace_calls, last = false;

    for (int64_t done = 1; !last; done++) {
        struct interval interval = {capture, err, 0};

        await_condition(ends_early, &interval, capture_news_fd(capture),
                        deadline_after(arguments->periodic.interval * NS_PER_SECOND));
        if (interval.failed)
            return -1;
        bool exited = has_exited(capture);

        last = exited || interrupted() || done == arguments->periodic.count;
        /* Closing waits for the frees that the kernel has deferred, which would look like leaks. */
        if (last && !tracing && arguments->capture.kernel_kinds && window_close(capture, NULL, err))
            return -1;
        if (!tracing && print_report(capture, arguments, exited, err))
            return -1;
        /* With an interval of 0, nothing else would ever sleep. */
        if (tracing && !last && !arguments->periodic.interval && !arguments->periodic.count)
            await_event(capture_news_fd(capture), -1, NO_DEADLINE);
    }
    print_notices(capture, stderr);
    return tracing ? end_trace(capture, err) : 0;
}

static int begin(struct capture *capture, const struct arguments *arguments, struct error *err)
{
    const struct target *target = &arguments->target;

    if (target->argv) {
        AUTO_FREE char *joined = words_join(target->argv);

        printf("Executing '%s' and tracing the resulting process.\n",
               arguments->command_line ?: joined);
    }
    if (flush_output(stdout, err) || target_acquire(capture, target, false, err) ||
        capture_start(capture, NULL, false, err))
        return -1;
    if (target->argv)
        printf("Attaching to pid %d, Ctrl+C to quit.\n", capture_state(capture).pid);
    vec_each (pid, &target->pids)
        printf("Attaching to pid %d, Ctrl+C to quit.\n", *pid);
    if (!target_is_named(target))
        puts("Attaching to kernel allocators, Ctrl+C to quit.");
    if (flush_output(stdout, err))
        return -1;
    if (arguments->capture.verbose)
        capture_print_status(capture, stderr);
    if (arguments->capture.sample_bytes)
        say(stderr, "sampling once per %" PRIu64 " B on average: the amounts are estimates",
            arguments->capture.sample_bytes);
    return target->argv && !interrupted() ? capture_run(capture, err) : 0;
}

static int print_bpf(const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *source =
        ebpf_program_text(&arguments->capture, target_is_named(&arguments->target), err);

    if (!source)
        return -1;
    puts(source);
    return 0;
}

int run_periodic(const struct arguments *arguments, struct error *err)
{
    /* Large enough that a reader seldom sees half a report. */
    static char buffer[1 << 16];

    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    signals_catch();
    if (arguments->periodic.print_bpf)
        return print_bpf(arguments, err);
    struct capture *capture = capture_create(&arguments->capture);
    int failed = begin(capture, arguments, err) || watch(capture, arguments, err);

    print_notices(capture, stderr);
    capture_destroy(capture);
    return failed ? -1 : 0;
}
