/* Annotated source, for the terminal. */
#pragma once

#include "source/excerpt.h"
#include "view/terminal.h"

/* The function's name and costs, any remark on its source, and its lines. */
void print_excerpt(const struct terminal *terminal, const struct metric *metric,
                   const struct annotated_function *function, const struct excerpt *excerpt);

/* A line of source with spaces for its tabs. The caller frees it. */
char *expand_tabs(const char *text);
