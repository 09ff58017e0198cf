/* Where the difference between two variants went, for the terminal. */
#pragma once

#include "compare/comparison.h"
#include "view/terminal.h"

void print_split(const struct terminal *terminal, const struct contrast *contrast);
