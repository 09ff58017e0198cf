/* Tells the standard libraries of C++ and Rust from the program that they are compiled into. */
#pragma once

#include "profile/profile.h"

/* By the name alone: its namespace, or in Rust the crates of its type and its trait. */
bool is_standard_name(const char *function_name);

/* By function, also judging by symbols, source files and modules. The caller frees the result. */
bool *find_standard_functions(const struct profile *profile);

bool is_standard_source(const char *path);

bool is_rust_symbol(const char *symbol);

/* These point into the name: past the likes of "<&mut ", and at the trait in
 * "<TYPE as TRAIT>::method", which gives NULL if there is none. */
const char *rust_bare_type(const char *type);
const char *rust_trait_in(const char *name);
