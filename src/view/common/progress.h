/* A line on the terminal that says what is taking time. It appears only after a second, and only if
 * stderr is a terminal. */
#pragma once

#include <stddef.h>

/* Starts the clock on the first call. `task` must last. NULL wipes the line. */
void progress_show(const char *task);

/* A bar on stderr, if that is a terminal. It is drawn only when called, so it costs what is being
 * timed nothing. A NULL task wipes the line. */
void progress_bar_show(const char *task, size_t done, size_t total);
