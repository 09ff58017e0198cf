/* The --json output of `cairn diff`. docs/diff.md lists the keys, which are promises. */
#pragma once

#include "query/diff.h"
#include "view/json_values.h"

/* Adds "old", "new", "change", "noise" and "within_noise", and returns the object. */
json_object *json_put_change(json_object *object, struct change change);

void json_print_diff(FILE *stream, const struct diff *diff);
