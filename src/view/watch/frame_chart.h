/* The chart of `cairn watch`. */
#pragma once

#include "query/chronicle.h"
#include "view/terminal.h"

/* Prints exactly `height` lines, of 4 or more: the chart, its times and marks, its phases and its
 * key. */
void print_frame_chart(const struct terminal *terminal, size_t height,
                       const struct chronicle *chronicle);
