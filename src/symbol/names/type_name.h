/* A compiler's name for a type → the name that a programmer writes. */
#pragma once

#include <stdbool.h>

enum { MAX_TYPE_NAME = 200 };

/* Without the standard library's namespaces, default arguments such as allocators, and, in Rust,
 * paths. The block of a shared pointer is named by its value. The result has at most MAX_TYPE_NAME
 * bytes, and the caller frees it. */
char *type_name_shorten(const char *name, bool is_rust);
