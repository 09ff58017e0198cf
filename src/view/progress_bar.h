/* A bar on stderr, if that is a terminal. It is drawn only when called, so it costs what is being
 * timed nothing. */
#pragma once

#include <stddef.h>

/* A NULL task wipes the line. */
void progress_bar_show(const char *task, size_t done, size_t total);
