/* `cairn timeline`, for the terminal. */
#pragma once

#include "query/chronicle.h"
#include "view/terminal.h"

void print_timeline(const struct terminal *terminal, const struct chronicle *chronicle,
                    size_t height);
