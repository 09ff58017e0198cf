/* The symbols of a recorded module. Its process may have another root or working folder than the
 * recorder, or have run the file by a descriptor. */
#pragma once

#include "naming/packages.h"
#include "record/code/stacks.h"
#include "symbol/symbol_file.h"

/* Closes the module's descriptor. NULL if no way leads to that build. */
struct symbol_file *module_symbols_open(const struct code_module *module);

typedef struct package package_finder(const char *root, const char *path);

/* Asks the system of the module's process, or else the recorder's if that has the same file. False
 * if neither can be asked. */
bool module_find_package(const struct code_module *module, package_finder *find,
                         struct package *package);
