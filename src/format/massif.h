/* Massif's format, for ms_print and massif-visualizer. */
#pragma once

#include "query/query.h"

#include <stdio.h>

/* The query's metric must be a level. Callers below `threshold`, a share of their snapshot, are
 * gathered. Write errors are left in the stream. */
void massif_write(const struct query *query, double threshold, FILE *stream);
