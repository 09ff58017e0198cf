/* Makes names fit a number of columns. Results are printable, and the caller frees them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives up template arguments from the inside out, then scopes from the left, then the end. */
char *shorten_function(const char *name, size_t width);

/* Gives up folders from the left. */
char *shorten_path(const char *path, size_t width);

/* Gives up the end. */
char *shorten_text(const char *text, size_t width);

/* Its callers are the runtime's. Rust's is named after its crate. */
bool is_main(const char *name);

/* Points into the name, after its scopes. */
const char *function_last_part(const char *name);

/* "std::vector::clear" for "std::vector<int>::clear". Other bytes stay as they are. */
char *strip_template_arguments(const char *name);
