/* What outlives a window. */
#pragma once

#include "capture/code.h"
#include "capture/compiler.h"
#include "capture/feed.h"
#include "capture/news.h"
#include "capture/page_names.h"
#include "capture/source.h"
#include "process/tracker.h"

struct engine {
    const struct capture_options *options;
    struct kernel kernel;
    struct page_names page_names;
    struct shape shape;
    bool has_program;
    struct compiler compiler;
    struct rule_store rules;
    struct library library;
    struct tracker tracker;
    struct feed feed;
    struct news news;
};

/* The tracker and the feed are the follower's to start and stop. */
void engine_init(struct engine *engine, const struct capture_options *options);
void engine_deinit(struct engine *engine);

/* Starts the compiler, unless it has the program already. */
int engine_prepare(struct engine *engine, bool has_target, struct error *err);
