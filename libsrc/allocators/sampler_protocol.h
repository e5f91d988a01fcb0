/*
 * What the sampler library and the tool agree on. The tool never writes to the target: it places
 * probes, the kernel raises their semaphores, and the library reads those. A service may keep an
 * old library for months, so a change here needs new section names.
 */
#pragma once

#include <stdint.h>

#define SAMPLER_SITES_SECTION ".memscope.sites.1"
#define SAMPLER_SWITCHES_SECTION ".memscope.switches.1"

enum {
    SAMPLER_PERIOD_BITS = 32
};

/* The semaphores. */
struct sampler_switches {
    uint16_t period[SAMPLER_PERIOD_BITS]; /* each one that is raised sets a bit of the period */
    uint16_t allocs, frees;
};

/* The code: a slot for each semaphore, in the same order, which holds a nop and a return. */
#define SAMPLER_SITE_CODE "\x90\xc3"
enum {
    SAMPLER_SITE_SIZE = 2,
    SAMPLER_ALLOC_SITE = SAMPLER_PERIOD_BITS,
    SAMPLER_FREE_SITE,
    SAMPLER_SITE_COUNT
};
