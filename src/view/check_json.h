/* The --json output of `cairn check`. docs/check.md lists the keys, which are promises. */
#pragma once

#include "query/check.h"

#include <stdio.h>

void json_print_check(FILE *stream, const struct check *check);
