/* Callgrind's format, for KCachegrind and callgrind_annotate. */
#pragma once

#include "query/query.h"

#include <stdio.h>

/* The query's metric is the first event, and the others of its kind follow. Write errors are left
 * in the stream. */
void callgrind_write(const struct query *query, FILE *stream);
