/* Tells other people's code by where it lies. docs/source.md has the rules in words. */
#pragma once

#include "profile/profile.h"

enum module_origin {
    MODULE_BUILT,     /* by the user, as far as can be told */
    MODULE_INSTALLED, /* with the system, or by a package manager */
    MODULE_RUNTIME,   /* the kernel, a language's library or interpreter, an allocator, or Cairn */
};

/* By module. The caller frees the result. */
enum module_origin *find_module_origins(const struct profile *profile);

/* Whether a source file or script is a dependency's. `module` is the path of what it was compiled
 * into, or "". */
bool is_foreign_source(const char *path, const char *module);

/* For the module that is CPython's interpreter, its version's second number, as 12 for 3.12; 0 if
 * its name does not say. -1 for any other. */
int python_minor_version(const char *module);

/* The script in a name such as "py::main:/srv/app.py", which `python -X perf` gives; or NULL. */
const char *python_script_of(const char *function_name);
