/* What the endpoint serves. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"

struct served_page {
    const char *path, *content_type;
    int (*write)(FILE *out, const struct profile *profile, struct error *err);
    bool needs_source;  /* inlined frames and lines */
    bool takes_seconds; /* ?seconds=N asks for the change over that time, as in Go */
};

enum {
    SERVED_PAGES = 4
};

extern const struct served_page served_pages[SERVED_PAGES];

/* prometheus.c: the totals, in Prometheus's text format. */
int prometheus_write(FILE *out, const struct profile *profile, struct error *err);

/* scrape.c: a gzipped pprof profile as Go serves it, within Pyroscope's default limits. */
int scrape_write_heap(FILE *out, const struct profile *profile, struct error *err);
int scrape_write_allocs(FILE *out, const struct profile *profile, struct error *err);
