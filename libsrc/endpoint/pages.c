#include "endpoint/pages.h"

#include "views/web/web.h"

static int write_report(FILE *out, const struct profile *profile, struct error *err)
{
    /* The page states its losses itself. */
    AUTO_FCLOSE FILE *warnings = fopencookie(NULL, "w", (cookie_io_functions_t){0});

    return view_html(out, warnings, profile, &(struct view_options){.has_metric = true}, err);
}

const struct served_page served_pages[SERVED_PAGES] = {
    {"/", "text/html; charset=utf-8", write_report, .needs_source = true},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", .write = prometheus_write},
    {"/debug/pprof/heap", "application/octet-stream", scrape_write_heap, true, true},
    {"/debug/pprof/allocs", "application/octet-stream", scrape_write_allocs, true, true},
};
