/* A line on the terminal that says what is taking time. It appears only after a second, and only if
 * stderr is a terminal. */
#pragma once

/* Starts the clock on the first call. `task` must last. NULL wipes the line. */
void progress_show(const char *task);
