/*
 * `browse`: the tree, full-screen. The caller owns the event loop. It passes keys in, lets the
 * browser work, and has it draw. Work comes in slices of a few milliseconds, so that the screen
 * answers at once and fills in afterwards, however large the profile is.
 */
#pragma once

#include "views/browse/catalog.h"
#include "views/browse/screen.h"

struct browser;

/* The catalog must last until it is replaced. The options' texts need not. */
struct browser *browser_create(struct catalog *catalog, const struct view_options *options);
void browser_destroy(struct browser *browser);

/* Shows a later snapshot of the same window, and keeps the user's place. */
void browser_replace(struct browser *browser, struct catalog *catalog);

/* Says on the screen whether snapshots are to come, which the user can then pause. */
void browser_set_live(struct browser *browser, bool is_live);
bool browser_is_paused(const struct browser *browser);

/* Shown until the next key. */
void browser_tell(struct browser *browser, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Takes what screen_read_key() gave. False if the user has quit. */
bool browser_press(struct browser *browser, int key);

/* Does one slice. True if there is more to do. */
bool browser_work(struct browser *browser);

/* On the open screen. */
void browser_draw(struct browser *browser);
