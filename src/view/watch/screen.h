/* The whole terminal, through ncurses. It shows text as view/common/terminal.h prints it, so the
 * views need know nothing of ncurses. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Other keys are their characters. */
enum screen_key {
    SCREEN_NO_KEY = 0x1000,
    SCREEN_RESIZED,
    SCREEN_GONE, /* the terminal was closed, or a signal asks for the end */
    SCREEN_UP,
    SCREEN_DOWN,
    SCREEN_PAGE_UP,
    SCREEN_PAGE_DOWN,
    SCREEN_HOME,
    SCREEN_END,
    SCREEN_IN,  /* Enter, or right */
    SCREEN_OUT, /* Backspace, Escape, or left */
};

struct screen_size {
    size_t width, height;
};

/* Fails unless stdin and stdout are a terminal that can move its cursor. */
bool screen_open(struct error *error);

/* Leaves the terminal as it was. */
void screen_close(void);

struct screen_size screen_size(void);

/* What does not fit is cut. Line `highlight`, if there is one, is reversed. */
void screen_show(const char *text, size_t highlight);

int screen_wait_for_key(int milliseconds);
