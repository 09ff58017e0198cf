/* Names without what changes from one build to the next. */
#pragma once

#include "base/string_table.h"

#include <regex.h>

struct stable_names {
    struct string_table texts;
    regex_t unstable;
};

void stable_names_init(struct stable_names *names);
void stable_names_free(struct stable_names *names);

/* Leaves out the suffixes of a compiler's clones, symbol versions, Rust's hashes and Callgrind's
 * depths of recursion. */
string_id stable_name(struct stable_names *names, const char *function_name);
