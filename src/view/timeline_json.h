/* The --json output of `cairn timeline`. docs/timeline.md lists the keys, which are promises. */
#pragma once

#include "query/chronicle.h"

#include <stdio.h>

void json_print_timeline(FILE *stream, const struct chronicle *chronicle,
                         const struct notes *notes);
