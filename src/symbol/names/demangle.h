/* Linkage names → the names that people read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_NAME_LENGTH = 8192 };

/* A copy for the caller to free. If the name is too long, only its two ends and a hash. */
char *name_cut(const char *name);

/* Owns its texts: free() releases all of it. */
struct function_name {
    const char *linkage;
    char readable[];
};

/* Cuts both. */
struct function_name *function_name_new(const char *readable, const char *linkage);

/* Whether the name has the prefix of a C++, Rust or D symbol. */
bool is_mangled(const char *symbol);

/* The length of a symbol without its @version and the suffixes of a compiler's clones. */
size_t symbol_stem_length(const char *symbol);

/* The name without parameters, return type, ABI tags, hash or suffixes, for the caller to free.
 * A symbol that cannot be demangled gives its stem. Either is cut if it is too long. */
char *demangle(const char *symbol);
