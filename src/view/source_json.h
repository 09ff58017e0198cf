/* Annotated source as JSON. docs/source.md lists the keys, which are promises. */
#pragma once

#include "source/excerpt.h"
#include "view/json_values.h"

json_object *json_new_excerpt(const struct annotated_function *function,
                              const struct excerpt *excerpt);
