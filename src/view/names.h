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
