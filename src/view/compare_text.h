/* A comparison of variants, for the terminal. */
#pragma once

#include "compare/comparison.h"
#include "view/terminal.h"

void print_comparison(const struct terminal *terminal, const struct comparison *comparison);
