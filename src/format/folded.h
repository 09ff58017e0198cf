/* Folded stacks: on each line the names from the root, joined by semicolons, a space and a value.
 */
#pragma once

#include "query/query.h"

#include <stdio.h>

/* Stops at a write error, which it leaves in the stream. */
void folded_write(const struct query *query, FILE *stream);
