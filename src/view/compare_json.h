/* The --json output of `cairn compare`. docs/compare.md lists the keys, which are promises. */
#pragma once

#include "compare/comparison.h"

#include <stdio.h>

void json_print_comparison(FILE *stream, const struct comparison *comparison);
