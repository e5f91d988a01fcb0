#include "capture/status.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"

enum {
    LISTED_PROCESSES = 20,
    WIDTH = 80
};

static void print_allocator(struct library *library, struct binary *binary, FILE *out)
{
    const struct module_sites *sites = binary_sites(library, binary);
    size_t column = WIDTH;

    if (!sites->sites.count)
        return;
    fprintf(out, "  %s in ", sites->is_sampler ? "the sampler" : sites->allocator ?: "functions");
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

static void print_targets(struct engine *engine, FILE *out)
{
    CLEANUP(map_deinit) struct map printed = {0};
    size_t count = engine->tracker.processes.count;

    for (size_t i = 0; i < MIN(count, LISTED_PROCESSES); i++) {
        const struct process_image *image = engine->tracker.processes.items[i].image;

        fprintf(out, "Process %d (", image->pid);
        print_safe(out, image->name);
        fputs(")\n", out);
        vec_each (mapping, &image->mappings) {
            bool added = false;

            if (mapping->binary)
                map_insert(&printed, mapping->binary->id, &added);
            if (added)
                print_allocator(&engine->library, mapping->binary, out);
        }
    }
    if (count > LISTED_PROCESSES)
        fprintf(out, "and %zu more processes\n", count - LISTED_PROCESSES);
}

static void count_entry(uint64_t key, const void *value, void *count)
{
    (void)key, (void)value;
    ++*(uint64_t *)count;
}

static void print_fill(const char *name, uint64_t used, uint64_t capacity, FILE *out)
{
    fprintf(out, "  %-16s %10" PRIu64 " of %10" PRIu64 " %6.2f%%\n", name, used, capacity,
            100.0 * used / capacity);
}

static void print_counted(const char *name, const struct tables *tables, enum table table,
                          FILE *out)
{
    uint64_t count = 0;
    struct error ignored;

    tables_each(tables, table, count_entry, &count, &ignored);
    print_fill(name, count, tables->capacity[table], out);
}

static void print_tables(const struct window *window, FILE *out)
{
    const struct tables *tables = &window->tables;

    fputs("Tables:\n", out);
    print_counted("blocks", tables, TABLE_BLOCKS, out);
    print_fill("stacks", tables->globals->stacks_used, tables->capacity[TABLE_STACKS], out);
    print_fill("stacks by size", tables->globals->totals_used, window->engine->shape.max_totals,
               out);
    if (tables->globals->keep_pointers)
        print_counted("pointers", tables, TABLE_POINTERS, out);
    if (window->stacks.finished_copies)
        fprintf(out, "Stacks finished in user space: %" PRIu64 "\n",
                window->stacks.finished_copies);
}

static void print_losses(const struct window *window, FILE *out)
{
    bool any = false;

    for (int loss = 0; loss < ALL_LOSSES; loss++) {
        const struct loss_text *text = &loss_texts[loss];
        uint64_t count = window_losses(window, loss);

        if (!count)
            continue;
        AUTO_FREE char *number = xasprintf("%" PRIu64, count);
        AUTO_FREE char *line = loss_describe(number, text->what, text->remedy ?: "");

        fprintf(out, "%s  %s\n", any ? "" : "Losses:\n", line);
        any = true;
    }
    if (!any)
        fputs("Losses: none\n", out);
}

void status_print(struct engine *engine, const struct window *window, FILE *out)
{
    print_targets(engine, out);
    if (!window || !window->attached)
        fputs("Probes: none\n", out);
    else if (engine->shape.in_kernel)
        fprintf(out, "Probes: %zu tracepoints\n", window->programs.links.count);
    else
        fprintf(out, "Probes: %zu uprobes, as %s\n", window->coverage.probes.count,
                window->coverage.probes.multi ? "multi links" : "inherited tracefs events");
    if (window) {
        print_tables(window, out);
        print_losses(window, out);
    }
}
