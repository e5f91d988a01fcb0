/* The life of a capture, and what it has to tell. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "capture/capture_state.h"
#include "ebpf/ebpf.h"
#include "types/typer.h"

enum {
    LISTED_PROCESSES = 20,
    WIDTH = 80
};

struct capture *capture_create(const struct capture_options *options)
{
    struct capture *capture = xcalloc(1, sizeof(*capture));

    capture->options = *options;
    capture->source_ops = options->source_ops ?: &ebpf_source_ops;
    capture->typer = typer_create();
    pthread_mutex_init(&capture->lock, NULL);
    scans_init(&capture->scans);
    notices_init(&capture->notices);
    binary_cache_init(&capture->binaries, &capture->options);
    return capture;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    capture_detach(capture, false);
    scans_deinit(&capture->scans);
    typer_destroy(capture->typer);
    binary_cache_deinit(&capture->binaries);
    notices_deinit(&capture->notices);
    free(capture->why_bpf);
    free(capture);
}

struct capture_state capture_state(struct capture *capture)
{
    static const enum window_state states[PHASE_COUNT] = {WINDOW_ARMED, WINDOW_RECORDING,
                                                          WINDOW_SETTLED, WINDOW_CLOSED};
    LOCKED(&capture->lock);
    const struct window *window = &capture->window;

    /* The target may have entered a function of --at a moment ago. */
    if (window->awaited[PHASE_RECORDING] || window->awaited[PHASE_SETTLED] ||
        window->awaited[PHASE_CLOSED])
        follower_catch_up(capture);

    struct capture_state state = capture->state;

    if (window->account) {
        state.window = states[window->account->phase];
        state.opened = window->account->entered[PHASE_RECORDING];
        state.resident_bytes = window->account->spaces.resident_bytes;
    }
    return state;
}

int capture_news_fd(const struct capture *capture)
{
    return capture->notices.fd;
}

char *capture_next_notice(struct capture *capture)
{
    LOCKED(&capture->lock);

    return notices_next_line(&capture->notices);
}

bool capture_next_call(struct capture *capture, struct traced_call *call)
{
    LOCKED(&capture->lock);

    if (notices_next_call(&capture->notices, call))
        return true;
    /* The source may have held back while we were behind. */
    if (capture->following)
        wake_up(capture->wake_fd);
    return false;
}

static void print_allocator(struct binary_cache *binaries, struct binary *binary, FILE *out)
{
    const struct module_sites *sites = binary_sites(binaries, binary);
    size_t column = WIDTH;

    if (!sites->sites.count)
        return;
    fprintf(out, "  %s in ", sites->allocator ?: "functions");
    print_safe(out, binary->path);
    vec_each (site, &sites->sites) {
        if (site->role > SITE_MREMAP)
            continue;
        if (column + 1 + strlen(site->name) > WIDTH)
            column = fprintf(out, "\n   ") - 1;
        fputc(' ', out);
        print_safe(out, site->name);
        column += 1 + strlen(site->name);
    }
    fputc('\n', out);
}

static void print_targets(const struct tracker *tracker, FILE *out)
{
    CLEANUP(map_deinit) struct map printed = {0};
    size_t count = tracker->processes.count;

    for (size_t i = 0; i < MIN(count, LISTED_PROCESSES); i++) {
        const struct process_image *image = tracker->processes.items[i].image;

        fprintf(out, "Process %d (", image->pid);
        print_safe(out, image->name);
        fputs(")\n", out);
        vec_each (mapping, &image->mappings) {
            bool added = false;

            if (mapping->binary)
                map_insert(&printed, mapping->binary->id, &added);
            if (added)
                print_allocator(tracker->binaries, mapping->binary, out);
        }
    }
    if (count > LISTED_PROCESSES)
        fprintf(out, "and %zu more processes\n", count - LISTED_PROCESSES);
}

static void print_losses(const struct account *account, FILE *out)
{
    bool any = false;

    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        if (!account->losses[loss])
            continue;

        AUTO_FREE char *number = xasprintf("%" PRIu64, account->losses[loss]);
        AUTO_FREE char *line =
            loss_describe(number, loss_texts[loss].what, loss_texts[loss].remedy ?: "");

        fprintf(out, "%s  %s\n", any ? "" : "Losses:\n", line);
        any = true;
    }
    if (!any)
        fputs("Losses: none\n", out);
}

void capture_print_status(struct capture *capture, FILE *out)
{
    LOCKED(&capture->lock);

    follower_catch_up(capture);
    if (capture->source) {
        fprintf(out, "Source: %s%s", capture->source->ops->name,
                capture->why_bpf ? ", since " : "");
        print_safe(out, capture->why_bpf ?: "");
        fputc('\n', out);
    }
    print_targets(&capture->tracker, out);
    if (!window_is_recording(&capture->window))
        fputs("Probes: none\n", out);
    if (!capture->window.account)
        return;
    if (capture->source && capture->source->ops->print_status)
        capture->source->ops->print_status(capture->source, out);
    print_losses(capture->window.account, out);
}

void capture_complete_function(struct capture *capture, const char *prefix,
                               void (*visit)(const char *name, void *context), void *context)
{
    LOCKED(&capture->lock);

    follower_catch_up(capture);
    if (!capture->tracker.processes.count || capture->tracker.processes.items[0].is_stub)
        return;
    vec_each (mapping, &capture->tracker.processes.items[0].image->mappings)
        if (mapping->binary && mapping->binary->module)
            symbolizer_complete_function(capture->binaries.symbolizer, mapping->binary->module,
                                         prefix, visit, context);
}
