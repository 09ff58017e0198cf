/* A flame graph as a picture with no script, the root at the top. */
#pragma once

#include "query/notes.h"

#include <stdio.h>

#define FLAME_DEFAULT_THRESHOLD 0.001 /* about a pixel */

/* The callees of a frame that are below `threshold`, a share of the total, become one frame. */
void flame_write_svg(FILE *stream, const struct query *query, double threshold,
                     const struct notes *notes);
