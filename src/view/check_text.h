/* The outcome of `cairn check`, for the terminal. */
#pragma once

#include "query/check.h"
#include "view/terminal.h"

void print_check(const struct terminal *terminal, const struct check *check);
