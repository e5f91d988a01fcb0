/*
 * The terminal, through ncurses, whose macros stay out of the other files. There is one screen at a
 * time. While it is open, a signal that ends or stops the program first restores the terminal.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* `wake` is an eventfd, which becomes readable when screen_read_key() has a signal to see to. */
int screen_open(FILE *in, FILE *out, bool colour, int wake, struct error *err);
void screen_close(void);

/* Keys that are no character. */
enum press {
    PRESS_NONE = -100,
    PRESS_HANG_UP, /* the terminal is gone */
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_ESCAPE,
    PRESS_BACKSPACE,
    PRESS_KILL_LINE,
    PRESS_F1,
};

/* A wide character or an enum press. It does not wait. It sees to a resize, Ctrl+Z and Ctrl+L. */
int screen_read_key(void);

/* Each can be told from the plain one without colour too, where that matters. */
enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_MATCH,
    STYLE_INVERSE = 8, /* may be added to the others */
};

int screen_width(void);
int screen_height(void);

void screen_begin(void);

/* Writes what fits before the column `end`, and gives the column after it. */
int screen_put(int y, int x, int end, unsigned style, const char *text);

/* Fills a line with spaces. */
void screen_fill(int y, unsigned style);

/* Shows what was put. The cursor is left at the place; it is visible only for typing. */
void screen_end(int y, int x, bool is_typing);
